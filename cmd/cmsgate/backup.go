package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cmsgate/cmsgate/app"
	"github.com/cmsgate/cmsgate/backup"
	"github.com/cmsgate/cmsgate/store"
)

func (c *cli) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup [FILE | DIR]",
		Short: "Copy the database, also while the gateway runs, and print the file's path",
		Long:  "Copy the database, also while the gateway runs, and print the file's path.\nWith no argument the file goes into backup.dir.",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			plan, err := c.load()
			if err != nil {
				return err
			}
			cfg := plan.Config
			target := backup.ManualPath(cfg.Backup.Dir, time.Now())
			if len(args) == 1 {
				target, err = backupTarget(args[0])
			} else {
				err = refuseRootIn(cfg.DataDir)
			}
			if err != nil {
				return err
			}
			if err := store.Backup(cmd.Context(), cfg.DataDir, target, store.Gently); err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), target)
			return nil
		},
	}
}

func backupTarget(path string) (string, error) {
	info, err := os.Stat(path)
	exists := err == nil
	switch {
	case strings.HasSuffix(path, "/") || exists && info.IsDir():
		return backup.ManualPath(path, time.Now()), nil
	case exists:
		return "", fmt.Errorf("%s exists, and a backup overwrites nothing; name a new file, or a folder", path)
	}
	return path, nil
}

func refuseRootIn(dataDir string) error {
	if owner, foreign := app.ForeignOwner(dataDir); foreign {
		return fmt.Errorf("%s belongs to another user; run this as that user, with sudo -u '#%d'", dataDir, owner)
	}
	return nil
}
