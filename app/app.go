package app

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/cmsgate/cmsgate/backup"
	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/gateway"
	"github.com/cmsgate/cmsgate/gateway/admin"
	"github.com/cmsgate/cmsgate/gateway/certs"
	"github.com/cmsgate/cmsgate/ingest"
	"github.com/cmsgate/cmsgate/operate"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/reconcile"
	"github.com/cmsgate/cmsgate/store"
	"github.com/cmsgate/cmsgate/subscriptions"
	"github.com/cmsgate/cmsgate/worker"
)

// App is a gateway with its data directory open.
type App struct {
	Log     *slog.Logger
	DB      *store.DB
	Queue   *queue.Queue
	Ingest  *ingest.Ingest
	Gateway *gateway.Gateway

	Reconciler    *reconcile.Reconciler
	Subscriptions *subscriptions.Service
	Operate       *operate.Service
	Admin         *admin.Server

	plan   atomic.Pointer[Plan]
	worker *worker.Worker
	// tokenMaking keeps two requests from each generating an admin token.
	tokenMaking sync.Mutex
	// certificates is nil without TLS.
	certificates atomic.Pointer[certs.Source]
	// lastBackup is how the schedule's last turn ended; nil before the first.
	lastBackup atomic.Pointer[error]
}

// Open opens the data directory and puts a plan into effect. Nothing is
// received or delivered until Serve.
func Open(ctx context.Context, plan *Plan, log *slog.Logger) (*App, error) {
	db, err := store.Open(ctx, plan.Config.DataDir, log)
	if err != nil {
		return nil, err
	}
	a := &App{Log: log, DB: db, Queue: queue.New(db, log), worker: worker.New(worker.Targets{})}
	if err := a.assemble(ctx, plan); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return a, nil
}

func (a *App) assemble(ctx context.Context, plan *Plan) (err error) {
	if a.Ingest, err = ingest.New(ctx, a.DB, a.Queue, a.Log); err != nil {
		return err
	}
	a.Reconciler = reconcile.New(a.DB, a.Ingest, a.Queue, a.Log)
	a.Gateway = gateway.New(a.Ingest, a.Log)
	a.Subscriptions = subscriptions.New(a.DB, a.Queue, a.Ingest, a.Log)
	a.Gateway.ServeSubscriptions(a.Subscriptions)
	if err := a.assembleAdmin(plan.Config.DataDir); err != nil {
		return err
	}
	a.Admin.AddKeyRoutes(a.Subscriptions)
	if err := a.Apply(ctx, plan); err != nil {
		return err
	}
	return backup.AdmitRemovals(ctx, a.DB, a.Ingest)
}

// Close releases the data directory. Call it after Serve has returned.
func (a *App) Close() error {
	// This only spares the next start some work, so a full disk may fail it.
	_ = dedupe.File(context.Background(), a.DB, 0)
	return a.DB.Close()
}

// Plan returns the plan in effect.
func (a *App) Plan() *Plan { return a.plan.Load() }

// Apply puts a plan's sources and destinations into effect, all at once or not
// at all. A destination that the plan no longer has is parked with its work.
func (a *App) Apply(ctx context.Context, plan *Plan) error {
	sources, setup := map[string]ingest.Source{}, a.prepareReconcile(plan)
	for _, s := range plan.Sources {
		sources[s.Name] = ingest.Source{Name: s.Name, Provider: s.Type, Adapter: s.Adapter, Settle: s.Settle, Reader: setup.Reader(s.Name)}
	}
	err := a.DB.Write(ctx, func(tx *store.Tx) error {
		routes := make([]ingest.Route, len(plan.Destinations))
		// Hooks run in order: the worker knows a destination before its line opens.
		tx.AfterCommit(func() {
			a.parkRemoved(plan)
			a.worker.SetTargets(plan.Targets())
			a.Ingest.SetSources(sources)
			a.Ingest.SetRoutes("config", routes)
			a.plan.Store(plan)
		})
		for n, d := range plan.Destinations {
			line, err := a.Queue.Open(tx, d.ForQueue())
			if err != nil {
				return err
			}
			routes[n] = ingest.Route{Line: line, Filter: d.Filter}
		}
		tx.AfterCommit(func() { a.Reconciler.Use(setup) })
		return nil
	})
	if err != nil {
		return err
	}
	return errors.Join(a.adoptOrphans(ctx, plan), a.Subscriptions.Apply(ctx, plan.Subscriptions))
}

// adoptOrphans is a write of its own, so that no claim can follow it and still see the old sources.
func (a *App) adoptOrphans(ctx context.Context, plan *Plan) error {
	return a.DB.Write(ctx, func(tx *store.Tx) (err error) {
		for _, d := range plan.Destinations {
			if line, open := a.Queue.Line(d.Name); open && d.Kind == config.Index {
				err = errors.Join(err, a.Queue.Adopt(tx, line))
			}
		}
		return err
	})
}

func (a *App) parkRemoved(next *Plan) {
	previous := a.Plan()
	if previous == nil {
		return
	}
	for _, d := range previous.Destinations {
		if _, err := next.Destination(d.Name); err != nil {
			a.Queue.Park(d.Name)
		}
	}
}
