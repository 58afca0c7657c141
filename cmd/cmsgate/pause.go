package main

import (
	"github.com/spf13/cobra"

	"github.com/cmsgate/cmsgate/operate"
)

func (c *cli) pauseCommand() *cobra.Command {
	return c.switchCommand("pause", "Stop calling destinations, and keep their events")
}

func (c *cli) resumeCommand() *cobra.Command {
	return c.switchCommand("resume", "Call destinations again, after a pause or a 410")
}

func (c *cli) switchCommand(verb, short string) *cobra.Command {
	var all bool
	cmd := withJSON(&cobra.Command{
		Use:               verb + " DESTINATION... | --all",
		Short:             short,
		ValidArgsFunction: c.completeDestinations,
		RunE: func(cmd *cobra.Command, names []string) error {
			_, err := act(c, cmd, "/"+verb, operate.Selection{Destinations: names, All: all}, func(p *printer, switched operate.Switched) {
				for _, name := range switched.Destinations {
					p.line("%v is %v", name, switched.State)
				}
			})
			return err
		},
	})
	cmd.Flags().BoolVar(&all, "all", false, verb+" every destination and subscription")
	return cmd
}
