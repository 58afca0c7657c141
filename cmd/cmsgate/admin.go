package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/cmsgate/cmsgate/app"
	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/gateway/admin"
	"github.com/cmsgate/cmsgate/internal/logging"
	"github.com/cmsgate/cmsgate/operate"
)

// The exit codes, besides 0.
const (
	exitFailed    = 1
	exitAttention = 2
	exitNotFound  = 3
)

// exit ends a command that has printed its answer, with a code that sums it up.
type exit int

func (e exit) Error() string { return fmt.Sprint("exit code ", int(e)) }

func exitIf(condition bool, code exit) error {
	if condition {
		return code
	}
	return nil
}

// report prints a command's error, and returns its exit code.
func report(cmd *cobra.Command, err error) int {
	if code, ok := errors.AsType[exit](err); ok {
		return int(code)
	}
	cmd.PrintErrln("cmsgate:", printable(err.Error(), "\n"))
	if refusal, ok := errors.AsType[*admin.Error](err); ok && refusal.Status == http.StatusNotFound {
		return exitNotFound
	}
	return exitFailed
}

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

// withJSON gives a verb the flag that show obeys.
func withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("json", false, "print JSON")
	return cmd
}

func wantsJSON(cmd *cobra.Command) bool {
	wanted, _ := cmd.Flags().GetBool("json") // A verb without the flag prints text.
	return wanted
}

// show prints a value for people or, under --json, as one line.
func show[Out any](cmd *cobra.Command, out Out, describe func(*printer, Out)) error {
	if !wantsJSON(cmd) {
		p := newPrinter(cmd.OutOrStdout())
		describe(p, out)
		return p.Flush()
	}
	encoded, err := json.Marshal(out)
	if err != nil {
		return err
	}
	// The encoder leaves some control characters as they are, and their escapes are JSON's own.
	_, err = fmt.Fprintln(cmd.OutOrStdout(), printable(string(encoded), ""))
	return err
}

func (c *cli) completeSources(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	if plan, err := c.load(); err == nil {
		for _, source := range plan.Sources {
			names = append(names, cobra.CompletionWithDesc(source.Name, source.Type))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (c *cli) completeDestinations(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	if plan, err := c.load(); err == nil {
		for _, destination := range plan.Destinations {
			names = append(names, cobra.CompletionWithDesc(destination.Name, destination.Type))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, complete))
}
