package main

import (
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cmsgate/cmsgate/operate"
)

func (c *cli) retryCommand() *cobra.Command {
	var request operate.RetryRequest
	var list bool
	cmd := withJSON(&cobra.Command{
		Use:               "retry [DESTINATION]",
		Short:             "Queue dead letters again, unless their item has changed since",
		Example:           "  cmsgate retry --list\n  cmsgate retry automations\n  cmsgate retry search --sequence 1042 --discard",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: c.completeDestinations,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			request.Destination = strings.Join(args, "")
			if list {
				_, err = read(c, cmd, "/dead-letters", url.Values{"destination": args}, describeDeadLetters)
			} else {
				_, err = act(c, cmd, "/retry", request, summarise[operate.Resent])
			}
			return err
		},
	})
	cmd.Flags().BoolVar(&list, "list", false, "list the newest dead letters, and change nothing")
	cmd.Flags().Int64Var(&request.Sequence, "sequence", 0, "only the event with this `SEQUENCE`")
	cmd.Flags().BoolVar(&request.Discard, "discard", false, "give them up for good instead")
	cmd.MarkFlagsMutuallyExclusive("list", "discard")
	cmd.MarkFlagsMutuallyExclusive("list", "sequence")
	return cmd
}

func describeDeadLetters(p *printer, page operate.DeadLetterPage) {
	if len(page.DeadLetters) == 0 {
		p.line("No dead letters.")
		return
	}
	p.line("SEQUENCE\tDESTINATION\tGIVEN UP\tTYPE\tITEM\tSUPERSEDED\tERROR")
	for _, d := range page.DeadLetters {
		p.line("%v\t%v\t%v\t%v\t%v\t%v\t%v", d.Event.Sequence, d.Destination, clock(d.At), d.Event.Type, d.Event.Subject(), d.Superseded, d.Detail)
	}
	if page.Older != 0 {
		p.line("\nThere are older ones; the dashboard and the API list them all.")
	}
}
