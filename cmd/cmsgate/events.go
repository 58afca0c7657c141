package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cmsgate/cmsgate/app"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/gateway"
	"github.com/cmsgate/cmsgate/gateway/admin"
	"github.com/cmsgate/cmsgate/operate"
)

const followEvery = 500 * time.Millisecond

func (c *cli) eventsCommand() *cobra.Command {
	var query operate.EventQuery
	var follow, deep bool
	cmd := withJSON(&cobra.Command{
		Use:               "events [SEARCH]",
		Short:             "List deliveries and their verdicts, and recent refusals",
		Example:           "  cmsgate events --follow\n  cmsgate events --source blog --type ping\n  cmsgate events pricing --since 2d",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			query.Search = strings.Join(args, "")
			return c.connect(cmd, func(gateway app.Connection) error {
				if follow && gateway.Stopped != nil {
					return errors.New("the gateway is not running, so there is nothing to follow")
				}
				page, err := readEvents(cmd, gateway.Client, query, deep)
				if err != nil {
					return err
				}
				if follow {
					return followEvents(cmd, gateway.Client, query, page)
				}
				return show(cmd, page, describeEvents)
			})
		},
	})
	flags := cmd.Flags()
	flags.StringVar(&query.Source, "source", "", "only this `SOURCE`")
	flags.StringVar(&query.Type, "type", "", "only this event `TYPE`")
	flags.StringVar(&query.Verdict, "verdict", "", "only this `VERDICT`")
	flags.StringVar(&query.Since, "since", "", "only since a `TIME`, such as 2h, 7d or 2027-01-02")
	flags.Int64Var(&query.Before, "before", 0, "only below this `SEQUENCE`")
	flags.IntVarP(&query.Limit, "limit", "n", 20, "how many to list, up to 200")
	flags.BoolVar(&deep, "deep", false, "search the whole log, however long that takes")
	flags.BoolVarP(&follow, "follow", "f", false, "go on listing what comes; with --json, a line for each")
	cmd.MarkFlagsMutuallyExclusive("follow", "before")
	completeFlag(cmd, "source", c.completeSources)
	completeFlag(cmd, "type", cobra.FixedCompletions(operate.Texts(event.Types()), cobra.ShellCompDirectiveNoFileComp))
	completeFlag(cmd, "verdict", cobra.FixedCompletions(operate.Texts(operate.Verdicts()), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func readEvents(cmd *cobra.Command, client admin.Client, query operate.EventQuery, deep bool) (operate.EventPage, error) {
	page, err := admin.Read[operate.EventPage](cmd.Context(), client, "/events", query.Values())
	for deep && err == nil && page.Older != 0 && len(page.Events) < query.Limit {
		var more operate.EventPage
		rest := query
		rest.Before, rest.Limit = page.Older, query.Limit-len(page.Events)
		more, err = admin.Read[operate.EventPage](cmd.Context(), client, "/events", rest.Values())
		page.Events, page.Older = append(page.Events, more.Events...), more.Older
	}
	return page, err
}

const eventColumns = "SEQUENCE\tRECEIVED\tSOURCE\tTYPE\tVERDICT\tITEM\tNOTES"

func describeEvents(p *printer, page operate.EventPage) {
	if len(page.Events) == 0 {
		p.line("No events.")
	} else {
		p.line(eventColumns)
	}
	for _, entry := range slices.Backward(page.Events) {
		describeEntry(p, entry)
	}
	if page.Older != 0 {
		p.line("\nOlder events were not looked at; add --before %v, or --deep to search on.", page.Older)
	}
	describeRefusals(p, page.Refusals)
}

func describeEntry(p *printer, e operate.Entry) {
	p.line("%v\t%v\t%v\t%v\t%v\t%v\t%v", e.Sequence, clock(e.ReceivedAt), e.Source, e.Type, e.Verdict, cmp.Or(e.Subject(), "-"), notesOn(e))
}

func notesOn(entry operate.Entry) string {
	var notes []string
	if entry.Detail != "" {
		notes = append(notes, entry.Detail)
	}
	for _, outcome := range entry.Outcomes {
		notes = append(notes, fmt.Sprintf("%s: %s", outcome.Destination, outcome.Ending))
	}
	return strings.Join(notes, "; ")
}

// followEvents prints a page, then what comes after it, until the command is interrupted.
func followEvents(cmd *cobra.Command, client admin.Client, query operate.EventQuery, page operate.EventPage) (err error) {
	query.Limit = 200
	for lastRefusal := time.Now().Add(-time.Hour); err == nil; page, err = readEvents(cmd, client, query, false) {
		for _, entry := range slices.Backward(page.Events) {
			if err := show(cmd, entry, describeEntry); err != nil {
				return err
			}
		}
		for _, refusal := range slices.Backward(page.Refusals) {
			if refusal.Last.After(lastRefusal) {
				lastRefusal = refusal.Last
				if err := show(cmd, refusal, describeRefusal); err != nil {
					return err
				}
			}
		}
		if query.After = page.Newer; len(page.Events) < query.Limit {
			time.Sleep(followEvery)
		}
	}
	if cmd.Context().Err() != nil {
		err = nil
	}
	return err
}

func describeRefusal(p *printer, r gateway.Refusal) {
	p.line("-\t%v\t%v\trefused with %v (%v so far): %v", clock(r.Last), cmp.Or(r.Source, "-"), r.Status, r.Count, r.Message)
}
