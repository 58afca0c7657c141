// Command cmsgate is a gateway for incoming CMS webhooks.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cmsgate/cmsgate/app"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	if cmd, err := newRoot().ExecuteContextC(ctx); err != nil {
		os.Exit(report(cmd, err))
	}
}

// cli is what every verb shares.
type cli struct {
	configPath string
}

func newRoot() *cobra.Command {
	c := &cli{}
	root := &cobra.Command{
		Use:           "cmsgate",
		Short:         "A gateway for Willo and Agility webhooks: verified, deduplicated, in order",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.PersistentFlags().StringVarP(&c.configPath, "config", "c", cmp.Or(os.Getenv("CMSGATE_CONFIG"), "cmsgate.yaml"), "the config `FILE`; $CMSGATE_CONFIG sets the default")
	root.AddCommand(
		c.serveCommand(),
		c.workerCommand(),
		c.initCommand(),
		c.checkCommand(),
		c.backupCommand(),
		c.restoreCommand(),
		c.healthCommand(),
		versionCommand(),
		c.sendCommand(),
		c.statusCommand(),
		c.eventsCommand(),
		c.whyCommand(),
		c.retryCommand(),
		c.replayCommand(),
		c.reparseCommand(),
		c.recoverCommand(),
		c.pauseCommand(),
		c.resumeCommand(),
		c.syncCommand(),
		c.reindexCommand(),
		c.forgetCommand(),
		c.keysCommand(),
		demoCommand(),
	)
	return root
}

func (c *cli) load() (*app.Plan, error) {
	if _, err := os.Stat(c.configPath); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist; run `cmsgate init`, or name a file with --config", c.configPath)
	}
	return registry.Load(c.configPath)
}
