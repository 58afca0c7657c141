// Package retention prunes old history, in steps too small to delay an answer.
package retention

import (
	"context"
	"time"

	"github.com/cmsgate/cmsgate/store"
)

const (
	day = 24 * time.Hour
	// floor is how long ids must be kept for the CMSs' retries to be recognised.
	floor = 7 * day
	// sweepEvery is how often the rows that had to be kept are looked at again.
	sweepEvery = 7 * day

	// stepTime bounds a step's hold on the writer, and rest is the pause after it.
	stepTime = 250 * time.Microsecond
	rest     = 20 * time.Millisecond
)

// Pruner removes old events, with their digests and outcomes.
type Pruner struct {
	DB *store.DB
	// HasSource and HasDestination report whether a name is in use. The data of
	// any other is parked, and kept. They run inside writes.
	HasSource, HasDestination func(name string) bool
}

// Pass is one call of Prune.
type Pass struct {
	Retention time.Duration
	Now       time.Time
	// Running is how long the process has run since the last pass, by the monotonic clock.
	Running time.Duration
}

// Result says what a pass did.
type Result struct {
	Examined, Pruned int
	// DoubtedFor is how much longer pruning waits, because the clock jumped ahead.
	DoubtedFor time.Duration
}

// progress is pruning's part of the table `upkeep`.
type progress struct {
	through           int64
	sweptAt, prunedAt store.Time
	doubtedFor        time.Duration
}

func (p *progress) columns() []any { return []any{&p.through, &p.sweptAt, &p.prunedAt, &p.doubtedFor} }

// advance moves the record to a new pass.
func (p *progress) advance(pass Pass) {
	p.doubtedFor = max(0, p.doubtedFor-pass.Running)
	// After a jump, or downtime that looks like one, young ids may seem old.
	// Waiting until they surely are old costs only some disk.
	if jump := pass.Now.Sub(store.TimeFrom(p.prunedAt)) - pass.Running; p.prunedAt != 0 && jump > max(day, pass.Retention-floor) {
		p.doubtedFor = floor
	}
	p.prunedAt = store.TimeOf(pass.Now)
	if pass.Now.Sub(store.TimeFrom(p.sweptAt)).Abs() >= sweepEvery {
		p.through, p.sweptAt = 0, p.prunedAt
	}
}

// Prune goes on from where the last pass stopped, up to the first event that is still young.
func (p Pruner) Prune(ctx context.Context, pass Pass) (Result, error) {
	var at progress
	err := p.DB.Write(ctx, func(tx *store.Tx) (err error) {
		if at, _, err = store.One(tx, (*progress).columns, `SELECT pruned_through, swept_at, pruned_at, doubted_for FROM upkeep`); err != nil {
			return err
		}
		at.advance(pass)
		return tx.Exec(`UPDATE upkeep SET pruned_through = ?, swept_at = ?, pruned_at = ?, doubted_for = ?`, at.through, at.sweptAt, at.prunedAt, at.doubtedFor)
	})
	result := Result{DoubtedFor: at.doubtedFor}
	if err != nil || at.doubtedFor > 0 {
		return result, err
	}
	for done := (step{through: at.through}); !done.last; {
		from := done.through
		if err := p.DB.Write(ctx, func(tx *store.Tx) (err error) {
			done, err = p.step(tx, pass, from)
			return err
		}); err != nil {
			return result, err
		}
		result.Examined, result.Pruned = result.Examined+done.examined, result.Pruned+done.pruned
		select {
		case <-ctx.Done():
			return result, ctx.Err()
		case <-time.After(rest):
		}
	}
	return result, nil
}
