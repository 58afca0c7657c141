package main

import (
	"github.com/spf13/cobra"

	"github.com/cmsgate/cmsgate/operate"
)

func (c *cli) replayCommand() *cobra.Command {
	var request operate.ReplayRequest
	cmd := withJSON(&cobra.Command{
		Use:     "replay --to DESTINATION --since TIME",
		Short:   "Send a destination past events again, but none that a newer one has superseded",
		Example: "  cmsgate replay --to automations --since 2h\n  cmsgate replay --to automations --since 2027-01-02 --source blog",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := act(c, cmd, "/replay", request, summarise[operate.Resent])
			return err
		},
	})
	cmd.Flags().StringVar(&request.To, "to", "", "the `DESTINATION`")
	cmd.Flags().StringVar(&request.Since, "since", "", "a `TIME`, such as 2h, 7d or 2027-01-02")
	cmd.Flags().StringVar(&request.Source, "source", "", "only this `SOURCE`'s events")
	cobra.CheckErr(cmd.MarkFlagRequired("to"))
	cobra.CheckErr(cmd.MarkFlagRequired("since"))
	completeFlag(cmd, "to", c.completeDestinations)
	completeFlag(cmd, "source", c.completeSources)
	return cmd
}
