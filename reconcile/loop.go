package reconcile

import (
	"context"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/cmsgate/cmsgate/store"
)

const never store.Time = math.MaxInt64

// Backoffs double from a first step, at most this many times.
const (
	loopDoublings = 7
	itemDoublings = 12
)

// loop repeats one job: at start-up, when the job says, and when woken. An idle
// loop costs nothing.
type loop struct {
	name string
	now  func() store.Time
	step time.Duration
	// round does what is due, and returns when there will be more.
	round func(context.Context) (store.Time, error)
	woken chan struct{}

	mu      sync.Mutex
	due     store.Time
	problem string
}

func newLoop(name string, now func() store.Time, step time.Duration, round func(context.Context) (store.Time, error)) *loop {
	return &loop{name: name, now: now, step: step, round: round, woken: make(chan struct{}, 1)}
}

func signal(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

// wake asks for a round no later than at.
func (l *loop) wake(at store.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if at < l.due {
		l.due = at
		signal(l.woken)
	}
}

func (l *loop) run(ctx context.Context, log *slog.Logger) {
	for failures := 0; l.await(ctx); {
		next, err := l.round(ctx)
		if ctx.Err() != nil {
			return
		}
		l.report(err, log)
		if err == nil {
			failures = 0
			l.wake(next)
			continue
		}
		// Wakes do not shorten this: a stream of webhooks must not hammer an API that is down.
		select {
		case <-time.After(l.step << min(failures, loopDoublings)):
		case <-ctx.Done():
		}
		failures++
		l.wake(0)
	}
}

// await reports false once ctx has ended.
func (l *loop) await(ctx context.Context) bool {
	for ctx.Err() == nil {
		l.mu.Lock()
		wait := time.Duration(l.due - l.now())
		if wait <= 0 {
			l.due = never
		}
		l.mu.Unlock()
		if wait <= 0 {
			return true
		}
		select {
		case <-time.After(wait):
		case <-l.woken:
		case <-ctx.Done():
		}
	}
	return false
}

// report logs when trouble starts and when it ends.
func (l *loop) report(err error, log *slog.Logger) {
	l.mu.Lock()
	defer l.mu.Unlock()
	troubled := l.problem != ""
	if l.problem = ""; err != nil {
		l.problem = l.name + ": " + err.Error()
	}
	switch {
	case err != nil && !troubled:
		log.Warn(l.name+" fails, and is retried", "error", err)
	case err == nil && troubled:
		log.Info(l.name + " works again")
	}
}

func (l *loop) trouble() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.problem
}
