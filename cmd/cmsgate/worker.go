package main

import (
	"github.com/spf13/cobra"

	"github.com/cmsgate/cmsgate/app"
	"github.com/cmsgate/cmsgate/internal/logging"
	"github.com/cmsgate/cmsgate/worker"
)

func (c *cli) workerCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "worker",
		Short: "Make deliveries for gateways that share queue.redis",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			plan, err := c.load()
			if err != nil {
				return err
			}
			log, _ := logging.New(cmd.ErrOrStderr(), plan.Config.Log)
			return app.RunWorker(cmd.Context(), plan, worker.New(plan.Targets()), log)
		},
	}
}
