package queue_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/store"
	"github.com/cmsgate/cmsgate/worker"
)

// call is one job as the destination saw it.
type call struct {
	at       time.Duration
	item     int64
	sequence int64
}

// bench is a real queue and worker on SQLite and a fake clock, with a scripted destination.
type bench struct {
	destinations.Index
	t       *testing.T
	db      *store.DB
	queue   *queue.Queue
	line    *queue.Line
	policy  config.Policy
	started time.Time
	stop    func()

	mu        sync.Mutex
	items     []int64
	calls     []call
	answer    func(context.Context, call) destinations.Outcome
	readiness queue.Readiness
}

func withBench(t *testing.T, policy config.Policy, test func(*bench)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		db, err := store.Open(t.Context(), t.TempDir(), slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		defer db.Close()
		b := &bench{t: t, db: db, policy: policy, started: time.Now()}
		b.start(b.worker())
		defer func() { b.stop() }()
		test(b)
	})
}

func (b *bench) worker() *worker.Worker {
	return worker.New(worker.Targets{ByName: map[string]worker.Target{"out": {Target: destinations.Target{Stream: b, Index: b, Trigger: b}}}})
}

// start runs a new queue, as after a restart.
func (b *bench) start(runner queue.Runner) {
	if b.stop != nil {
		b.stop()
	}
	q := queue.New(b.db, slog.New(slog.DiscardHandler))
	b.write(func(tx *store.Tx) (err error) {
		b.line, err = q.Open(tx, queue.Destination{Name: "out", Policy: b.policy})
		return err
	})
	ctx, cancel := context.WithCancel(b.t.Context())
	var running sync.WaitGroup
	running.Go(func() { q.Run(ctx, b, runner) })
	b.queue, b.stop = q, func() {
		cancel()
		running.Wait()
	}
}

func (b *bench) write(apply func(*store.Tx) error) {
	require.NoError(b.t, b.db.Write(b.t.Context(), apply))
}

// add queues one event for each item. Sequences count from 1.
func (b *bench) add(items ...int64) {
	b.mu.Lock()
	first := int64(len(b.items)) + 1
	b.items = append(b.items, items...)
	b.mu.Unlock()
	b.write(func(tx *store.Tx) error {
		for n, item := range items {
			if err := b.queue.Enqueue(tx, b.line, queue.Job{Item: item, Sequence: first + int64(n)}); err != nil {
				return err
			}
		}
		return nil
	})
}

// after lets time pass, and returns all the calls so far.
func (b *bench) after(wait time.Duration) []call {
	time.Sleep(wait)
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.calls)
}

func (b *bench) answerWith(answer func(context.Context, call) destinations.Outcome) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.answer = answer
}

// always answers every call alike.
func (b *bench) always(status destinations.Status) {
	b.answerWith(func(context.Context, call) destinations.Outcome { return destinations.Outcome{Status: status} })
}

func (b *bench) setReadiness(readiness queue.Readiness) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.readiness = readiness
}

func (b *bench) ending(sequence int64) queue.Ending {
	ending, _, err := store.One(b.db.Reader(b.t.Context()), store.Value[queue.Ending], `SELECT ending FROM outcomes WHERE sequence = ?`, sequence)
	require.NoError(b.t, err)
	return ending
}

func sequences(calls []call) []int64 {
	all := make([]int64, len(calls))
	for n, c := range calls {
		all[n] = c.sequence
	}
	return all
}

func (b *bench) Event(_ *store.Tx, _ *queue.Line, sequence int64) (*event.Event, queue.Readiness, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return &event.Event{Sequence: sequence, Item: &event.Item{Key: fmt.Sprint(b.items[sequence-1])}}, b.readiness, nil
}

func (b *bench) Change(_ *store.Tx, _ *queue.Line, item int64) (destinations.Change, queue.Readiness, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	newest := len(b.items)
	for b.items[newest-1] != item {
		newest--
	}
	return destinations.Change{Event: &event.Event{Sequence: int64(newest)}}, b.readiness, nil
}

func (b *bench) Send(ctx context.Context, e *event.Event) destinations.Outcome {
	b.mu.Lock()
	c, answer := call{at: time.Since(b.started), item: b.items[e.Sequence-1], sequence: e.Sequence}, b.answer
	b.calls = append(b.calls, c)
	b.mu.Unlock()
	if answer == nil {
		return destinations.Outcome{Status: destinations.Done}
	}
	return answer(ctx, c)
}

func (b *bench) Apply(ctx context.Context, changes []destinations.Change) []destinations.Outcome {
	outcomes := make([]destinations.Outcome, len(changes))
	for n, change := range changes {
		outcomes[n] = b.Send(ctx, change.Event)
	}
	return outcomes
}

// Fire records a call whose sequence is the number of events behind it.
func (b *bench) Fire(ctx context.Context, summary destinations.Summary) destinations.Outcome {
	return b.Send(ctx, &event.Event{Sequence: int64(summary.Events)})
}

// vanishing is a runner whose process dies with the batch.
type vanishing struct{}

func (vanishing) Run(context.Context, *worker.Batch, worker.Report) {}

// slowly answers Done after a wait, or Doubtful at the timeout.
func slowly(wait time.Duration) func(context.Context, call) destinations.Outcome {
	return func(ctx context.Context, _ call) destinations.Outcome {
		select {
		case <-time.After(wait):
			return destinations.Outcome{Status: destinations.Done}
		case <-ctx.Done():
			return destinations.Outcome{Status: destinations.Doubtful}
		}
	}
}
