package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/cmsgate/cmsgate/app"
	"github.com/cmsgate/cmsgate/gateway/admin"
	"github.com/cmsgate/cmsgate/operate"
)

func (c *cli) forgetCommand() *cobra.Command {
	return withJSON(&cobra.Command{
		Use:   "forget NAME",
		Short: "Delete the data of a source or destination that has left the config",
		Long: "Delete the data of a source or destination that has left the config. This cannot be undone.\n" +
			"A source loses its events, its items' states and their unfinished jobs. Its documents stay in your indexes.",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: c.completeParked,
		RunE: func(cmd *cobra.Command, args []string) error {
			_, err := act(c, cmd, "/forget", operate.ForgetRequest{Name: args[0]}, func(p *printer, forgotten operate.Forgotten) {
				p.line("Forgot %v (%v).", forgotten.Name, strings.Join(forgotten.Roles, " and "))
			})
			return err
		},
	})
}

func (c *cli) completeParked(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	// With no answer there is nothing to offer.
	_ = c.connect(cmd, func(gateway app.Connection) error {
		status, err := admin.Read[operate.Status](cmd.Context(), gateway.Client, "/status", nil)
		for _, parked := range status.Parked {
			names = append(names, cobra.CompletionWithDesc(parked.Name, parked.Role))
		}
		return err
	})
	return names, cobra.ShellCompDirectiveNoFileComp
}
