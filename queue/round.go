package queue

import (
	"context"
	"log/slog"

	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/store"
	"github.com/cmsgate/cmsgate/worker"
)

// round is one write of the dispatcher: results in, batches out.
type round struct {
	results []finished
	claims  []claim

	flights []*flight
	dead    []finished
}

type claim struct {
	line    *Line
	granted allowance
}

func (r *round) empty() bool { return len(r.results) == 0 && len(r.claims) == 0 }

func (d *dispatcher) apply(tx *store.Tx, r *round) error {
	r.flights, r.dead = nil, nil
	now := d.now()
	_, inProcess := d.runner.(*worker.Worker)
	turns := map[*Line]*turn{}
	turnOf := func(line *Line) *turn {
		if turns[line] == nil {
			turns[line] = &turn{
				tx: tx, line: line, policy: line.Policy(), now: now, clock: d.now,
				started: store.TimeOf(d.started), inProcess: inProcess, settled: map[int64]struct{}{},
			}
		}
		return turns[line]
	}
	for _, f := range r.results {
		if err := d.settle(turnOf(f.flight.line), f); err != nil {
			return err
		}
	}
	for _, c := range r.claims {
		flights, err := d.claim(turnOf(c.line), c.granted)
		if err != nil {
			return err
		}
		r.flights = append(r.flights, flights...)
	}
	for _, t := range turns {
		r.dead = append(r.dead, t.dead...)
	}
	return nil
}

func (d *dispatcher) settle(t *turn, f finished) error {
	t.settled[f.lane().item] = struct{}{}
	if err := rulesOf(f.flight.batch.Kind).settle(t, f); err != nil {
		return err
	}
	switch {
	case f.Status == destinations.Gone:
		return d.SetState(t.tx, t.line, Disabled)
	case f.Status == destinations.Done && f.flight.probe && f.Job == 0:
		// The destination is back, so lanes need not sit out their backoff.
		return hasten(t.tx, t.line, t.now)
	}
	return nil
}

func (d *dispatcher) claim(t *turn, granted allowance) ([]*flight, error) {
	flights, err := rulesOf(t.policy.Kind).claim(t, granted, d.loader)
	if err != nil {
		return nil, err
	}
	for _, f := range flights {
		f.claimedAt = t.now
	}
	due, err := t.nextDue()
	// Hooks run in the order of the writes, so a later Enqueue still lowers this.
	t.tx.AfterCommit(func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		t.line.due = due
	})
	return flights, err
}

func (d *dispatcher) logResult(f finished) {
	if d.OnResult != nil {
		d.OnResult(f.flight.line, f.Result)
	}
	level, message := slog.LevelWarn, "attempt failed"
	switch f.Status {
	case destinations.Done:
		level, message = slog.LevelInfo, "delivered"
	case destinations.Gone:
		level, message = slog.LevelError, "the destination is gone; it is disabled and keeps its backlog"
	case destinations.NotStarted:
		if f.Detail == "" {
			return
		}
		message = "work was not started"
	}
	d.log.LogAttrs(context.Background(), level, message,
		slog.String("destination", f.flight.line.Name), slog.Int64("sequence", f.lane().sequence),
		slog.Int64("attempt", f.lane().attempts), slog.String("detail", f.Detail))
}
