package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/cmsgate/cmsgate/app"
)

func (c *cli) serveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "serve",
		Short: "Receive webhooks and deliver their events",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			p, err := c.startProcess(cmd)
			if err != nil {
				return err
			}
			gateway, err := app.Open(cmd.Context(), p.plan, p.log)
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, gateway.Close()) }()
			listeners, err := gateway.Listen(cmd.Context())
			if err != nil {
				return err
			}
			return p.run(cmd.Context(), gateway.Reload, func() error { return gateway.Serve(cmd.Context(), listeners) })
		},
	}
}
