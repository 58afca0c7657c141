package queue

import (
	"context"
	"sync"
	"time"

	"github.com/cmsgate/cmsgate/store"
	"github.com/cmsgate/cmsgate/worker"
)

const (
	// ShutdownGrace is how long calls under way may go on once a process is told to stop.
	ShutdownGrace = 8 * time.Second
	// storePause spaces out the tries while the database cannot be written.
	storePause = time.Second
	// maxTurns bounds the lines that claim in one transaction, which answers wait behind.
	maxTurns = 64
)

// flight is a batch that a runner has.
type flight struct {
	line      *Line
	batch     *worker.Batch
	lanes     []lane
	probe     bool
	claimedAt store.Time
	// unreported counts the jobs with no result yet.
	unreported int

	// A trigger's row in the table `calls`, and the event that is owed a further call.
	call, owed int64
}

// calls returns how many calls the batch may be making.
func (f *flight) calls() int { return min(f.batch.Parallel, f.unreported) }

// finished is a result that is not recorded yet.
type finished struct {
	worker.Result
	flight *flight
}

func (f finished) lane() lane { return f.flight.lanes[f.Job] }

// dispatcher is the one goroutine that claims lanes and records results. Each
// round does both for all lines in one write, which joins the answers' group.
type dispatcher struct {
	*Queue
	loader  Loader
	runner  Runner
	running sync.WaitGroup
}

// Run dispatches until ctx ends, then lets running calls finish for up to ShutdownGrace.
func (q *Queue) Run(ctx context.Context, loader Loader, runner Runner) {
	d := &dispatcher{Queue: q, loader: loader, runner: runner}
	if err := q.db.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error { return endOrphanedCalls(tx, q.now()) }); err != nil {
		q.log.Warn("a call that an earlier process left is repeated only after its timeout", "error", err)
	}
	calls, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	defer interrupt()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		r, wakeAt := d.plan(true)
		signal := q.signal
		if !r.empty() {
			if d.play(calls, r) {
				continue
			}
			signal, wakeAt = nil, q.now()+int64(storePause)
		}
		timer.Reset(time.Duration(wakeAt - q.now()))
		select {
		case <-ctx.Done():
		case <-signal:
		case <-timer.C:
		}
	}
	defer time.AfterFunc(ShutdownGrace, interrupt).Stop()
	d.running.Wait()
	if r, _ := d.plan(false); !r.empty() {
		d.play(calls, r)
	}
}

// plan takes the results that have come and, if claiming, the lines that may
// start something. With nothing to do it says when there may be.
func (d *dispatcher) plan(claiming bool) (r *round, wakeAt store.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := d.now()
	r, wakeAt = &round{results: d.finished}, never
	d.finished = nil
	for _, f := range r.results {
		// The lane's next job is due the moment that this one is recorded.
		f.flight.line.due = 0
	}
	// Map order is random, so every line gets its turn.
	for _, line := range d.lines {
		granted, at := line.allowance(now)
		if claiming && granted.calls > 0 && len(r.claims) < maxTurns {
			r.claims = append(r.claims, claim{line: line, granted: granted})
		}
		wakeAt = min(wakeAt, at)
	}
	return r, wakeAt
}

// play commits a round and starts its batches. It reports whether it could.
func (d *dispatcher) play(calls context.Context, r *round) bool {
	if err := d.db.Write(context.Background(), func(tx *store.Tx) error { return d.apply(tx, r) }); err != nil {
		d.log.Error("cannot update the queue; its work is kept", "error", err)
		d.update(func() { d.finished = append(r.results, d.finished...) })
		return false
	}
	for _, f := range r.results {
		delete(f.flight.line.busy, f.lane().item)
		d.logResult(f)
	}
	for _, f := range r.dead {
		d.log.Error("gave up on an event; it is now a dead letter", "destination", f.flight.line.Name, "sequence", f.lane().sequence, "error", f.Detail)
	}
	for _, f := range r.flights {
		d.launch(calls, f)
	}
	return true
}

func (d *dispatcher) launch(ctx context.Context, f *flight) {
	for _, l := range f.lanes {
		f.line.busy[l.item] = struct{}{}
	}
	f.unreported = len(f.lanes)
	d.mu.Lock()
	f.line.calls += f.calls()
	f.line.launchedAt = d.now()
	if f.probe {
		f.line.health.probes++
	}
	if f.line.limiter != nil {
		f.line.limiter.ReserveN(store.TimeFrom(d.now()), len(f.lanes))
	}
	d.mu.Unlock()
	d.running.Go(func() {
		d.runner.Run(ctx, f.batch, func(results ...worker.Result) { d.report(f, results) })
	})
}

func (d *dispatcher) report(f *flight, results []worker.Result) {
	d.update(func() {
		line, now := f.line, d.now()
		line.calls -= f.calls()
		f.unreported -= len(results)
		line.calls += f.calls()
		if f.probe && f.unreported == 0 {
			line.health.probes--
		}
		for _, result := range results {
			done := finished{Result: result, flight: f}
			line.observe(done, now)
			d.finished = append(d.finished, done)
		}
	})
}
