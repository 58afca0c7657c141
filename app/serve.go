package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/queue/asynqrunner"
	"github.com/cmsgate/cmsgate/worker"
)

// Listeners are the sockets that Serve answers on, and closes.
type Listeners struct {
	Public net.Listener
	Admin  net.Listener
}

// Listen opens the sockets that the config names.
func (a *App) Listen(ctx context.Context) (Listeners, error) {
	public, err := a.listenPublic(ctx)
	if err != nil {
		return Listeners{}, fmt.Errorf("listen: %w", err)
	}
	private, err := a.listenAdmin(ctx)
	if err != nil {
		return Listeners{}, errors.Join(err, public.Close())
	}
	return Listeners{Public: public, Admin: private}, nil
}

// Serve receives and delivers until ctx ends, then finishes what is under way.
func (a *App) Serve(ctx context.Context, listeners Listeners) error {
	group, ctx := errgroup.WithContext(ctx)
	finished := make(chan struct{})
	group.Go(func() error {
		defer close(finished)
		return a.Work(ctx)
	})
	group.Go(func() error { return a.servePublic(ctx, listeners.Public, finished) })
	group.Go(func() error { return a.serveAdmin(ctx, listeners.Admin) })
	a.Log.Info("listening", "address", listeners.Public.Addr().String(), "sources", len(a.Plan().Sources), "destinations", len(a.Plan().Destinations))
	defer a.Log.Info("stopped")
	return group.Wait()
}

// Work does all that the gateway does unasked, until ctx ends.
func (a *App) Work(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return a.dispatch(ctx) })
	group.Go(func() error { a.Reconciler.Run(ctx); return nil })
	group.Go(func() error { return a.fileIDs(ctx) })
	group.Go(func() error { return a.prune(ctx) })
	group.Go(func() error { return a.backUp(ctx) })
	group.Go(func() error { return a.resumeAfterRestore(ctx) })
	group.Go(func() error { return a.watch(ctx) })
	group.Go(func() error { a.Subscriptions.Run(ctx); return nil })
	return group.Wait()
}

func (a *App) dispatch(ctx context.Context) error {
	options := a.Plan().Redis
	if options == nil {
		a.Queue.Run(ctx, a.Ingest, a.worker)
		return nil
	}
	runner, err := asynqrunner.NewRunner(ctx, *options, a.Log)
	if err != nil {
		return err
	}
	a.Queue.Run(ctx, a.Ingest, runner)
	return runner.Close()
}

// serveHTTP serves until ctx ends, then answers the requests that have begun.
func serveHTTP(ctx context.Context, server *http.Server, listener net.Listener) error {
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), queue.ShutdownGrace)
	defer cancel()
	if err := server.Shutdown(draining); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}

// RunWorker is a worker process, until ctx ends.
func RunWorker(ctx context.Context, plan *Plan, w *worker.Worker, log *slog.Logger) error {
	if plan.Redis == nil {
		return plan.Config.Root.Errorf("queue.redis", "is not set, so workers run inside `cmsgate serve`; set it to run them apart")
	}
	defer log.Info("stopped")
	return asynqrunner.Serve(ctx, *plan.Redis, plan.Config.Queue.WorkerConcurrency, w, log)
}
