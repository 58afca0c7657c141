package app

import (
	"context"
	"time"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/backup"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/reconcile"
	"github.com/cmsgate/cmsgate/retention"
)

const (
	fileEvery  = time.Second
	pruneEvery = 10 * time.Minute
	// backupRetry is the pause after a scheduled backup has failed.
	backupRetry = 5 * time.Minute
	// syncRetry is the pause after a restore's sync has failed.
	syncRetry = time.Minute
	// lookEvery is the longest that a loop takes to notice a reload.
	lookEvery = 15 * time.Second
)

// repeat calls do until ctx ends, each time after the pause that it returned.
func repeat(ctx context.Context, do func() time.Duration) error {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-time.After(do()):
		}
	}
	return nil
}

func (a *App) fileIDs(ctx context.Context) error {
	return repeat(ctx, func() time.Duration {
		if err := dedupe.File(ctx, a.DB, dedupe.FilingRest); err != nil && ctx.Err() == nil {
			a.Log.Error("cannot file the ids of deliveries; they stay in the log and in memory", "error", err)
		}
		return fileEvery
	})
}

func (a *App) prune(ctx context.Context) error {
	pruner := retention.Pruner{
		DB:             a.DB,
		HasSource:      func(name string) bool { _, found := a.Ingest.Source(name); return found },
		HasDestination: func(name string) bool { _, open := a.Queue.Line(name); return open },
	}
	last := time.Now()
	return repeat(ctx, func() time.Duration {
		now := time.Now()
		result, err := pruner.Prune(ctx, retention.Pass{Retention: a.Plan().Config.Retention, Now: now, Running: now.Sub(last)})
		last = now
		switch {
		case ctx.Err() != nil:
		case err != nil:
			a.Log.Error("cannot prune history", "error", err)
		case result.DoubtedFor > 0:
			a.Log.Info("pruning waits, because the clock has jumped ahead", "for", result.DoubtedFor.Round(time.Minute))
		case result.Pruned > 0:
			a.Log.Info("pruned history", "events", result.Pruned)
		}
		return pruneEvery
	})
}

func (a *App) backUp(ctx context.Context) error {
	return repeat(ctx, func() time.Duration {
		cfg := a.Plan().Config
		path, err := backup.MakeIfDue(ctx, cfg.DataDir, cfg.Backup, time.Now())
		if ctx.Err() != nil {
			return 0
		}
		a.lastBackup.Store(&err)
		if err != nil {
			a.Log.Error("a scheduled backup failed", "error", err)
			return min(cfg.Backup.Every, backupRetry)
		}
		if path != "" {
			a.Log.Info("backed up", "file", path)
		}
		if cfg.Backup.Every == 0 {
			return lookEvery
		}
		return min(cfg.Backup.Every, lookEvery)
	})
}

func (a *App) resumeAfterRestore(ctx context.Context) error {
	resumer := backup.Resumer{DB: a.DB, Queue: a.Queue, Ingest: a.Ingest, Sync: a.syncAfterRestore, Log: a.Log}
	return repeat(ctx, func() time.Duration {
		var sources []string
		for _, source := range a.Plan().Sources {
			sources = append(sources, source.Name)
		}
		if err := resumer.Try(ctx, sources); err != nil && ctx.Err() == nil {
			a.Log.Error("cannot resume after the restore yet; it is tried again", "error", err)
			return syncRetry
		}
		if resumer.Busy() {
			return time.Second / 4
		}
		return lookEvery
	})
}

// syncAfterRestore needs a feed of changes: reading pages yields no removal for a stream.
func (a *App) syncAfterRestore(ctx context.Context, name string) error {
	source, err := a.Plan().Source(name)
	if err != nil {
		return err
	}
	readable, ok := source.Adapter.(adapters.Readable)
	if !ok {
		return backup.ErrNoSync
	}
	if _, hasFeed := readable.Reader().(adapters.Feed); !hasFeed {
		return backup.ErrNoSync
	}
	_, err = a.Reconciler.Sync(ctx, name, reconcile.Options{Prune: true}, nil)
	return err
}
