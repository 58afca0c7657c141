package main

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/cmsgate/cmsgate/backup"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/store"
)

func (c *cli) restoreCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "restore FILE",
		Short: "Replace the database with a backup, with every destination paused",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			plan, err := c.load()
			if err != nil {
				return err
			}
			if err := refuseRootIn(plan.Config.DataDir); err != nil {
				return err
			}
			var configured []queue.Destination
			for _, d := range plan.Destinations {
				configured = append(configured, d.ForQueue())
			}
			restored, err := backup.Restore(cmd.Context(), plan.Config.DataDir, args[0], configured)
			if errors.Is(err, store.ErrLocked) {
				return fmt.Errorf("%s: %w; stop the gateway before you restore", plan.Config.DataDir, store.ErrLocked)
			} else if err != nil {
				return err
			}
			printRestored(cmd.OutOrStdout(), args[0], restored)
			return nil
		},
	}
}

func printRestored(out io.Writer, file string, restored backup.Restored) {
	fmt.Fprintf(out, "Restored %s.\n", file)
	if !restored.NewestEvent.IsZero() {
		fmt.Fprintf(out, "Its newest event was received at %s.\n", restored.NewestEvent.Format(time.RFC3339))
	}
	if restored.Kept != "" {
		fmt.Fprintf(out, "The database that it replaced is in %s.\n", restored.Kept)
	}
	if restored.Removals > 0 {
		fmt.Fprintf(out, "It had %s that came after the backup; those pages stay removed.\n", english.Plural(restored.Removals, "removal", ""))
	}
	if restored.UncheckedKeys {
		fmt.Fprintln(out, "\nNothing here shows which keys were revoked after the backup, so subscriptions stay paused.\n"+
			"Check `cmsgate keys list`, revoke those again, and then run `cmsgate resume --all`.")
	}
	if len(restored.Paused)+restored.Subscriptions == 0 {
		return
	}
	fmt.Fprintln(out, "\nThese destinations are paused:")
	for _, paused := range restored.Paused {
		fmt.Fprintf(out, "  %s, with a backlog of %d\n", paused.Name, paused.Backlog)
	}
	if restored.Subscriptions > 0 {
		fmt.Fprintf(out, "  every subscription (%d)\n", restored.Subscriptions)
	}
	fmt.Fprintln(out, "\nStart the gateway. It resumes each of them once all its sources are reconciled with their CMS.\n"+
		"One with a source that cannot be reconciled stays paused, since its backlog may bring back what\n"+
		"was removed after the backup. The log names those; release each with `cmsgate resume NAME`.")
}
