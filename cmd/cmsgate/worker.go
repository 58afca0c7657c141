package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/cmsgate/cmsgate/app"
	"github.com/cmsgate/cmsgate/worker"
)

func (c *cli) workerCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "worker",
		Short: "Make deliveries for gateways that share queue.redis",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := c.startProcess(cmd)
			if err != nil {
				return err
			}
			w := worker.New(p.plan.Targets())
			reload := func(_ context.Context, next *app.Plan) ([]string, error) {
				w.SetTargets(next.Targets())
				return app.WorkerNeedsRestart(p.plan, next), nil
			}
			return p.run(cmd.Context(), reload, func() error { return app.RunWorker(cmd.Context(), p.plan, w, p.log) })
		},
	}
}
