package retention

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/store"
)

const month = 30 * day

type fixture struct {
	Pruner
	t      *testing.T
	ledger *dedupe.Ledger
	queue  *queue.Queue
	now    time.Time
	count  int
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	db, err := store.Open(t.Context(), t.TempDir(), log)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	ledger, err := dedupe.NewLedger(t.Context(), db)
	require.NoError(t, err)
	inUse := func(name string) bool { return name != "parked" }
	return &fixture{
		Pruner: Pruner{DB: db, HasSource: inUse, HasDestination: inUse},
		t:      t, ledger: ledger, queue: queue.New(db, log), now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
	}
}

func (f *fixture) write(apply func(*store.Tx) error) {
	f.t.Helper()
	require.NoError(f.t, f.DB.Write(f.t.Context(), apply))
}

// arrival is a new event, on an item unless id is empty.
func (f *fixture) arrival(t event.Type, id string) dedupe.Arrival {
	f.count++
	e := event.Event{Source: "blog", Type: t, OccurredAt: f.now.Add(time.Duration(f.count)), ReceivedAt: f.now}
	if id != "" {
		e.Item = &event.Item{Kind: event.KindContent, ID: id}
	}
	return dedupe.Arrival{Event: e, Identity: fmt.Sprint(f.count), DeliveryID: fmt.Sprint("delivery", f.count)}
}

func (f *fixture) record(arrival dedupe.Arrival) (entry *dedupe.Entry) {
	arrival.Prepare()
	f.write(func(tx *store.Tx) error {
		entries, err := f.ledger.Record(tx, &arrival)
		entry = entries[0]
		return err
	})
	return entry
}

func (f *fixture) add(t event.Type, id string) *dedupe.Entry { return f.record(f.arrival(t, id)) }

func (f *fixture) at(name string, kind config.Kind, do func(*store.Tx, *queue.Line) error) {
	f.write(func(tx *store.Tx) error {
		line, err := f.queue.Open(tx, queue.Destination{Name: name, Policy: config.DefaultPolicy(kind)})
		if err != nil {
			return err
		}
		return do(tx, line)
	})
}

func (f *fixture) waiting(kind config.Kind, entry *dedupe.Entry) *dedupe.Entry {
	f.at(string(kind), kind, func(tx *store.Tx, line *queue.Line) error {
		return f.queue.Enqueue(tx, line, queue.Job{Item: entry.Item, Sequence: entry.Event.Sequence})
	})
	return entry
}

func (f *fixture) ended(destination string, ending queue.Ending, entry *dedupe.Entry) *dedupe.Entry {
	f.at(destination, config.Stream, func(tx *store.Tx, line *queue.Line) error {
		return tx.Exec(`INSERT INTO outcomes VALUES (?, ?, ?, 0, 1, '')`, entry.Event.Sequence, line.ID, ending)
	})
	return entry
}

// run lets time pass with the gateway running, and prunes.
func (f *fixture) run(elapsed time.Duration) Result {
	f.t.Helper()
	f.now = f.now.Add(elapsed)
	require.NoError(f.t, dedupe.File(f.t.Context(), f.DB, 0))
	result, err := f.Prune(f.t.Context(), Pass{Retention: month, Now: f.now, Running: elapsed})
	require.NoError(f.t, err)
	return result
}

func (f *fixture) sequencesIn(table string) []int64 {
	sequences, err := store.All(f.DB.Reader(f.t.Context()), store.Value[int64], `SELECT DISTINCT sequence FROM `+table+` ORDER BY sequence`)
	require.NoError(f.t, err)
	return sequences
}

func sequencesOf(entries ...*dedupe.Entry) (sequences []int64) {
	for _, entry := range entries {
		sequences = append(sequences, entry.Event.Sequence)
	}
	return sequences
}

func TestOnlyHistoryIsPruned(t *testing.T) {
	f := newFixture(t)
	f.ended("hook", queue.Delivered, f.add(event.Published, "1"))
	f.add(event.Ping, "")
	held, ofParkedSource := f.arrival(event.Published, "1"), f.arrival(event.Ping, "")
	held.AwaitsDeploy, ofParkedSource.Event.Source = true, "parked"
	withOutcome := sequencesOf(f.ended("hook", queue.Dead, f.add(event.Published, "1")), f.ended("parked", queue.Delivered, f.add(event.Published, "1")))
	kept := sequencesOf(
		f.record(held),
		f.record(ofParkedSource),
		f.waiting(config.Stream, f.add(event.Published, "1")),
		f.waiting(config.Stream, f.add(event.Published, "1")), // Behind the head of its lane.
		f.waiting(config.Stream, f.add(event.SiteChanged, "")),
		f.waiting(config.Trigger, f.add(event.Published, "1")),
		f.waiting(config.Trigger, f.add(event.Published, "1")),
		f.waiting(config.Index, f.add(event.Published, "1")),
		f.add(event.Removed, "1"), // The tombstone.
		f.add(event.Saved, "1"),   // Where the item's history starts from.
		f.add(event.Published, "2"),
		f.add(event.Ping, ""), // The last row.
	)
	assert.Zero(t, f.run(month-time.Second).Examined)
	assert.Equal(t, 2, f.run(time.Second).Pruned)
	assert.Equal(t, append(withOutcome, kept...), f.sequencesIn("events"))
	assert.Equal(t, f.sequencesIn("events"), f.sequencesIn("seen"))
	assert.Equal(t, withOutcome, f.sequencesIn("outcomes"))
}

func TestPruningADuplicateKeepsItsOriginalsIDs(t *testing.T) {
	f := newFixture(t)
	arrival := f.arrival(event.SiteChanged, "")
	f.ended("hook", queue.Dead, f.record(arrival))
	f.record(arrival)
	f.add(event.Ping, "")
	assert.Equal(t, 1, f.run(month).Pruned)
	assert.Equal(t, dedupe.Duplicate, f.record(arrival).Verdict)
}

func TestKeptRowsAreLookedAtAgainOnlyOnceAWeek(t *testing.T) {
	f := newFixture(t)
	f.add(event.Published, "1")
	f.add(event.Ping, "")
	assert.Equal(t, Result{Examined: 1}, f.run(month))
	f.add(event.Published, "1")
	assert.Equal(t, Result{Examined: 1, Pruned: 1}, f.run(time.Hour), "the ping, which is no longer last")
	assert.Equal(t, Result{}, f.run(time.Hour))
	assert.Equal(t, Result{Examined: 1, Pruned: 1}, f.run(sweepEvery), "the publish, which is no longer newest")
}

func TestAClockThatJumpsAheadWipesNoIDs(t *testing.T) {
	f := newFixture(t)
	f.add(event.Ping, "")
	f.add(event.Ping, "")
	f.run(0)
	f.now = f.now.Add(12 * month)
	assert.Equal(t, Result{DoubtedFor: floor}, f.run(time.Minute))
	assert.Equal(t, Result{DoubtedFor: time.Hour}, f.run(floor-time.Hour))
	assert.Equal(t, 1, f.run(time.Hour).Pruned)
}

func TestARowDatedFarAheadHoldsUpNoOther(t *testing.T) {
	f := newFixture(t)
	misdated := f.arrival(event.Ping, "")
	misdated.Event.ReceivedAt = f.now.Add(12 * month)
	first, _, last := f.record(misdated), f.add(event.Ping, ""), f.add(event.Ping, "")
	f.run(month)
	assert.Equal(t, sequencesOf(first, last), f.sequencesIn("events"))
}
