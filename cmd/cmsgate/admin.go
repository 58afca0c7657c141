package main

import (
	"net/url"

	"github.com/spf13/cobra"

	"github.com/cmsgate/cmsgate/app"
	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/gateway/admin"
	"github.com/cmsgate/cmsgate/internal/logging"
	"github.com/cmsgate/cmsgate/operate"
)

// connect runs use against the running gateway, or against a stopped one's data directory.
func (c *cli) connect(cmd *cobra.Command, use func(app.Connection) error) error {
	plan, err := c.load()
	if err != nil {
		// A running gateway keeps its last good config, and must stay within reach.
		client, running := app.FindRunning(c.configPath)
		if !running {
			return err
		}
		cmd.PrintErrln("cmsgate: warning: the gateway could not reload or restart with this config:", printable(err.Error(), "\n"))
		return use(app.Connection{Client: client})
	}
	log, _ := logging.New(cmd.ErrOrStderr(), config.Log{Level: "warn"})
	return app.Connect(cmd.Context(), plan, log, use)
}

// read calls a route that admin.Get added, and shows the answer.
func read[Out any](c *cli, cmd *cobra.Command, path string, query url.Values, describe func(*printer, Out)) (out Out, err error) {
	err = c.connect(cmd, func(gateway app.Connection) error {
		out, err = admin.Read[Out](cmd.Context(), gateway.Client, path, query)
		return err
	})
	if err != nil {
		return out, err
	}
	return out, show(cmd, out, describe)
}

// act calls a route that admin.Post or admin.Task added, and shows its progress and result.
func act[Out, In any](c *cli, cmd *cobra.Command, path string, in In, describe func(*printer, Out)) (out Out, err error) {
	err = c.connect(cmd, func(gateway app.Connection) error {
		out, err = admin.Act[Out](cmd.Context(), gateway.Client, path, in, showProgress(cmd))
		return err
	})
	if err != nil {
		return out, err
	}
	return out, show(cmd, out, describe)
}

// showProgress writes to standard error, so that standard output is the result alone.
func showProgress(cmd *cobra.Command) operate.Progress {
	var last string
	return func(text string) {
		if text != last {
			cmd.PrintErrln(printable(text, ""))
		}
		last = text
	}
}
