package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/cmsgate/cmsgate/app"
	"github.com/cmsgate/cmsgate/internal/logging"
)

func (c *cli) serveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "serve",
		Short: "Receive webhooks and deliver their events",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			plan, err := c.load()
			if err != nil {
				return err
			}
			log, _ := logging.New(cmd.ErrOrStderr(), plan.Config.Log)
			gateway, err := app.Open(cmd.Context(), plan, log)
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, gateway.Close()) }()
			listeners, err := gateway.Listen(cmd.Context())
			if err != nil {
				return err
			}
			return gateway.Serve(cmd.Context(), listeners)
		},
	}
}
