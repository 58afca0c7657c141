package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"

	"github.com/cmsgate/cmsgate/app"
	"github.com/cmsgate/cmsgate/internal/logging"
)

// ballast lets 16 MiB of garbage gather before it is collected. The live heap is so
// small that Go would otherwise collect dozens of times a second under load.
// Untouched, it takes no real memory. It is in pieces because Go clears, and so
// touches, all of an allocation that overlaps memory used before.
func ballast() (pieces [16][]byte) {
	for n := range pieces {
		pieces[n] = make([]byte, 1<<20)
	}
	return pieces
}

// process is what `serve` and `worker` share: a log, reloads, and systemd.
type process struct {
	plan *app.Plan
	log  *slog.Logger

	cli     *cli
	level   *slog.LevelVar
	hangups chan os.Signal
}

func (c *cli) startProcess(cmd *cobra.Command) (p *process, err error) {
	p = &process{cli: c, hangups: make(chan os.Signal, 1)}
	// Caught from the first moment, since by default a SIGHUP ends the process.
	signal.Notify(p.hangups, syscall.SIGHUP)
	if p.plan, err = c.load(); err != nil {
		return nil, err
	}
	p.log, p.level = logging.New(cmd.ErrOrStderr(), p.plan.Config.Log)
	return p, nil
}

// reloader puts a plan into effect, and returns the keys that need a restart.
type reloader func(context.Context, *app.Plan) ([]string, error)

// run does the work, and reloads on each SIGHUP until it returns.
func (p *process) run(ctx context.Context, apply reloader, work func() error) error {
	defer runtime.KeepAlive(ballast())
	ctx, stop := context.WithCancel(ctx)
	var reloads sync.WaitGroup
	defer reloads.Wait()
	defer stop()
	p.notify(daemon.SdNotifyReady)
	reloads.Go(func() {
		for {
			select {
			case <-p.hangups:
				p.reload(ctx, apply)
			case <-ctx.Done():
				p.log.Info("stopping")
				p.notify(daemon.SdNotifyStopping)
				return
			}
		}
	})
	return work()
}

func (p *process) reload(ctx context.Context, apply reloader) {
	next, err := p.cli.load()
	var needRestart []string
	if err == nil {
		needRestart, err = apply(ctx, next)
	}
	if err != nil {
		p.log.Error("cannot reload; the old config stays in effect", "error", err)
		p.notify("STATUS=The last reload failed, and the old config is in effect")
		return
	}
	logging.SetLevel(p.level, next.Config.Log)
	status := ""
	if keys := strings.Join(needRestart, ", "); keys != "" {
		p.log.Error("these keys keep their old values until a restart", "keys", keys)
		status = "A restart is needed for " + keys
	}
	p.notify("STATUS=" + status)
	p.log.Info("reloaded", "sources", len(next.Sources), "destinations", len(next.Destinations))
}

// notify tells systemd, if that started the process.
func (p *process) notify(state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		p.log.Warn("cannot notify systemd", "error", err)
	}
}
