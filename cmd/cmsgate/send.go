package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/app"
	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/gateway"
	"github.com/cmsgate/cmsgate/internal/sender"
	"github.com/cmsgate/cmsgate/operate"
)

// sampleID is far above a real site's ids, so that a sample overwrites no real item.
const sampleID = "2000000000"

type sendOptions struct {
	sample     adapters.Sample
	page       bool
	file       string
	url        string
	to         string
	deliveryID string
}

func (c *cli) sendCommand() *cobra.Command {
	var options sendOptions
	cmd := &cobra.Command{
		Use:   "send [SOURCE [FILE]]",
		Short: "Sign a sample, or the body in FILE, as the source's CMS would, and post it",
		Long: "Sign a sample, or the body in FILE, as the source's CMS would, and post it to the gateway.\n" +
			"The event is real: it reaches your destinations. Send --type content.removed to take a sample out again.\n" +
			"With --to, it goes to that one destination as a test, and nothing is stored.",
		Example:           "  cmsgate send blog\n  cmsgate send site --type content.removed --id 39\n  cmsgate send site payload.json\n  cmsgate send --to automations",
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: c.completeSourceThenFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			args = append(args, "", "")
			options.file = args[1]
			return c.send(cmd, args[0], options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&options.sample.Type), "type", string(event.Published), "the sample's event `TYPE`")
	flags.StringVar(&options.sample.Item.ID, "id", sampleID, "the sample's item `ID`")
	flags.StringVar(&options.sample.Item.Collection, "collection", "", "the sample's collection `NAME`")
	flags.StringVar(&options.sample.Item.Locale, "locale", "", "the sample's `LOCALE`")
	flags.StringVar(&options.sample.Item.Title, "title", "", "the sample's `TITLE`")
	flags.BoolVar(&options.page, "page", false, "make the sample a page, not a content item")
	flags.BoolVar(&options.sample.AwaitsDeploy, "held", false, "make the sample wait for the next deploy")
	flags.TimeVar(&options.sample.Time, "time", time.Time{}, []string{time.RFC3339Nano}, "the sample's `TIME`, such as 2027-01-02T15:04:05Z (default: now)")
	flags.StringVar(&options.deliveryID, "delivery-id", "", "the delivery's `ID`, to play a retry (default: a new one)")
	flags.StringVar(&options.url, "url", "", "the gateway's `URL` (default: from the config)")
	flags.StringVar(&options.to, "to", "", "test this one `DESTINATION`, and store nothing")
	cmd.MarkFlagsMutuallyExclusive("to", "url")
	completeFlag(cmd, "to", c.completeDestinations)
	return withJSON(cmd)
}

func (c *cli) send(cmd *cobra.Command, name string, options sendOptions) error {
	plan, err := c.load()
	if err != nil {
		return err
	}
	source, err := sourceToPlay(plan, name, options.to)
	if err != nil {
		return err
	}
	body, err := options.body(source.Adapter)
	if err != nil {
		return err
	}
	if options.to != "" {
		return c.sendTo(cmd, operate.TrialRequest{To: options.to, Source: source.Name, Payload: string(body)})
	}
	base, err := config.ParseURL(cmp.Or(options.url, gatewayURL(plan.Config)))
	if err != nil {
		return fmt.Errorf("--url %w", err)
	}
	reply, err := sender.New(base.Reveal(), source.Name, source.Adapter, 1).Post(cmd.Context(), body, cmp.Or(options.deliveryID, rand.Text()))
	if err != nil {
		return fmt.Errorf("no gateway answered at %s (is `cmsgate serve` running?): %w", base, err)
	}
	if reply.Code != http.StatusOK {
		return fmt.Errorf("refused with %d: %s", reply.Code, reply.Error)
	}
	return show(cmd, reply.Answer, func(p *printer, answer gateway.Answer) { p.line("%v %v %v", reply.Code, answer.Status, answer.EventID) })
}

// sourceToPlay returns the named source or, for a test of a destination, the first that feeds it.
func sourceToPlay(plan *app.Plan, name, to string) (app.PlannedSource, error) {
	if name != "" {
		return plan.Source(name)
	}
	if to == "" {
		return app.PlannedSource{}, errors.New("name the SOURCE to send as, or a destination to test with --to")
	}
	destination, err := plan.Destination(to)
	if err != nil {
		return app.PlannedSource{}, err
	}
	for _, source := range plan.Sources {
		if destination.Filter.HasSource(source.Name) {
			return source, nil
		}
	}
	return app.PlannedSource{}, errors.New("a sample is made as a source would send it, and the config has none")
}

func (o sendOptions) body(adapter adapters.Source) ([]byte, error) {
	if o.file == "" {
		o.sample.Type = event.Type(strings.ToLower(string(o.sample.Type)))
		if o.page {
			o.sample.Item.Kind = event.KindPage
		}
		return adapter.Sample(o.sample)
	}
	if o.file == "-" {
		o.file = "/dev/stdin"
	}
	text, err := config.ReadText(o.file)
	if err == nil && strings.TrimSpace(text) == "" {
		err = errors.New(o.file + " is empty")
	}
	return []byte(text), err
}

// localURL is where this machine reaches the public listener.
func localURL(cfg *config.Config) *url.URL {
	address := &url.URL{Scheme: "http", Host: app.LocalAddress(cfg.Listen)}
	if cfg.TLS.Enabled() {
		address.Scheme = "https"
	}
	return address
}

// gatewayURL is localURL, but by the name that an automatic certificate is for.
func gatewayURL(cfg *config.Config) string {
	if cfg.TLS.Automatic() {
		return "https://" + cfg.TLS.Domains[0]
	}
	return localURL(cfg).String()
}
