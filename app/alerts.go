package app

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cmsgate/cmsgate/alerts"
	"github.com/cmsgate/cmsgate/backup"
	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/worker"
)

// watch sends alerts and heartbeats until ctx ends.
func (a *App) watch(ctx context.Context) error {
	watcher, err := alerts.New(context.WithoutCancel(ctx), alerts.Parts{DB: a.DB, Status: a.Operate.Status, Others: a.upkeepSigns, Send: a.sendAlert, Log: a.Log})
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.Go(func() error {
		return repeat(ctx, func() time.Duration {
			settings := a.Plan().Config.Alerts
			watcher.Check(ctx, settings, time.Now())
			return min(settings.After/4, lookEvery)
		})
	})
	group.Go(func() error {
		return repeat(ctx, func() time.Duration {
			watcher.Beat(ctx, a.Plan().Config.Alerts.Heartbeat)
			return alerts.HeartbeatEvery
		})
	})
	return group.Wait()
}

// sendAlert uses this process's own worker, whichever runner the queue has.
func (a *App) sendAlert(ctx context.Context, e *event.Event) (outcome destinations.Outcome) {
	plan := a.Plan()
	to, err := plan.Destination(plan.Config.Alerts.To)
	if err != nil {
		return destinations.Outcome{Status: destinations.Failed, Detail: err.Error()}
	}
	if to.Match.NamesAlerts() && !slices.Contains(to.Filter.Types(), e.Type) {
		return destinations.Outcome{Status: destinations.Done}
	}
	a.worker.Run(ctx, &worker.Batch{
		Destination: to.Name, Kind: config.Stream, Events: []*event.Event{e}, Parallel: 1,
		StartBy: time.Now().Add(to.Timeout), Timeout: to.Timeout,
	}, func(results ...worker.Result) { outcome = results[0].Outcome })
	return outcome
}

func (a *App) upkeepSigns(ctx context.Context) ([]alerts.Sign, error) {
	var signs []alerts.Sign
	if last := a.lastBackup.Load(); last == nil {
		signs = append(signs, alerts.Sign{Key: "backup"})
	} else if *last != nil {
		signs = append(signs, alerts.Sign{Key: "backup", Message: fmt.Sprintf("Scheduled backups fail: %v", *last)})
	}
	paused, err := backup.Waiting(a.DB.Reader(ctx), a.Queue)
	if len(paused) > 0 {
		signs = append(signs, alerts.Sign{
			Key: "restore", Patience: a.Plan().Config.Alerts.After,
			Message: fmt.Sprintf("Destinations are paused since a restore, and the log says why: %s", strings.Join(paused, ", ")),
		})
	}
	return signs, err
}
