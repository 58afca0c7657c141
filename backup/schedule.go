// Package backup makes backups on a schedule, restores one, and decides when
// the destinations may go on afterwards.
package backup

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/store"
)

// File names, as layouts for time.Format. Only scheduled ones are ever removed.
const (
	scheduledName = "cmsgate-scheduled-20060102T150405Z.db"
	manualName    = "cmsgate-manual-20060102T150405Z.db"
)

// ManualPath names a backup that is made by hand into a folder.
func ManualPath(dir string, now time.Time) string {
	return filepath.Join(dir, now.UTC().Format(manualName))
}

// MakeIfDue makes a scheduled backup and returns its path, unless there is a
// recent one. The files are the schedule's only record, so restarts do not shift it.
func MakeIfDue(ctx context.Context, dataDir string, settings config.Backup, now time.Time) (string, error) {
	if settings.Every == 0 {
		return "", nil
	}
	made, err := scheduledTimes(settings.Dir)
	if err != nil || slices.ContainsFunc(made, func(at time.Time) bool { return now.Sub(at).Abs() < settings.Every }) {
		return "", err
	}
	pathOf := func(at time.Time) string { return filepath.Join(settings.Dir, at.UTC().Format(scheduledName)) }
	if err := store.Backup(ctx, dataDir, pathOf(now), store.Gently); err != nil {
		return "", err
	}
	for _, at := range made[:max(0, len(made)+1-settings.Keep)] {
		err = errors.Join(err, os.Remove(pathOf(at)))
	}
	return pathOf(now), err
}

// scheduledTimes lists the scheduled backups, oldest first.
func scheduledTimes(dir string) (made []time.Time, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if at, err := time.Parse(scheduledName, entry.Name()); err == nil {
			made = append(made, at)
		}
	}
	return made, err
}
