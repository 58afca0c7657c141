package dedupe_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

var noon = time.Date(2026, 11, 10, 12, 0, 0, 0, time.UTC)

type fixture struct {
	t      *testing.T
	db     *store.DB
	ledger *dedupe.Ledger
	// source is changed to start afresh.
	source string
	// through has the events that were let through.
	through []*event.Event
}

func newFixture(t *testing.T) *fixture { return openFixture(t, t.TempDir()) }

func openFixture(t *testing.T, dir string) *fixture {
	t.Helper()
	db, err := store.Open(t.Context(), dir, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	ledger, err := dedupe.NewLedger(t.Context(), db)
	require.NoError(t, err)
	return &fixture{t: t, db: db, ledger: ledger, source: "blog"}
}

// at is an event on item 412, so many minutes before noon.
func at(minutesAgo int, t event.Type) dedupe.Arrival {
	e := event.Event{Type: t, Site: "b7e2", Origin: event.FromWebhook, OccurredAt: noon.Add(-time.Duration(minutesAgo) * time.Minute)}
	if t != event.SiteDeployed {
		e.Item = &event.Item{Kind: event.KindContent, ID: "412"}
	}
	return dedupe.Arrival{Event: e, Identity: fmt.Sprint(t, minutesAgo)}
}

func held(arrival dedupe.Arrival) dedupe.Arrival {
	arrival.AwaitsDeploy = true
	return arrival
}

func (f *fixture) record(arrival dedupe.Arrival) dedupe.Verdict {
	f.t.Helper()
	arrival.Event.Source, arrival.Event.ReceivedAt = f.source, noon
	arrival.Prepare()
	var entries []*dedupe.Entry
	require.NoError(f.t, f.db.Write(f.t.Context(), func(tx *store.Tx) (err error) {
		entries, err = f.ledger.Record(tx, &arrival)
		return err
	}))
	for _, entry := range entries {
		if entry.Verdict == dedupe.Accepted && entry.Event.Moves() {
			f.through = append(f.through, entry.Event)
		}
	}
	return entries[0].Verdict
}

func (f *fixture) last() *event.Event { return f.through[len(f.through)-1] }

func permutations(arrivals []dedupe.Arrival) [][]dedupe.Arrival {
	if len(arrivals) == 1 {
		return [][]dedupe.Arrival{arrivals}
	}
	var all [][]dedupe.Arrival
	for n, first := range arrivals {
		for _, rest := range permutations(slices.Concat(arrivals[:n], arrivals[n+1:])) {
			all = append(all, append([]dedupe.Arrival{first}, rest...))
		}
	}
	return all
}

func TestEveryOrderOfArrivalEndsInTheSameEvent(t *testing.T) {
	f := newFixture(t)
	sameTimeRemoval := at(5, event.Removed)
	for name, c := range map[string]struct {
		history []dedupe.Arrival
		want    dedupe.Arrival
	}{
		"restored":         {[]dedupe.Arrival{at(9, event.Published), at(8, event.Removed), at(7, event.Published)}, at(7, event.Published)},
		"equal times":      {[]dedupe.Arrival{at(5, event.Published), sameTimeRemoval}, sameTimeRemoval},
		"later drafts":     {[]dedupe.Arrival{at(5, event.Published), at(5, event.Saved), at(4, event.Approved)}, at(5, event.Published)},
		"held and removed": {[]dedupe.Arrival{held(at(9, event.Published)), at(8, event.Removed), at(7, event.SiteDeployed)}, at(8, event.Removed)},
		"half deployed": {
			[]dedupe.Arrival{held(at(9, event.Published)), at(10, event.SiteDeployed), at(9, event.SiteDeployed), held(at(7, event.Removed))},
			at(9, event.Published),
		},
	} {
		for n, order := range permutations(c.history) {
			f.source, f.through = fmt.Sprint(name, n), nil
			for _, arrival := range order {
				f.record(arrival)
			}
			require.NotEmpty(t, f.through, f.source)
			assert.Equal(t, c.want.Event.Type, f.last().Type, f.source)
			assert.Equal(t, c.want.Event.OccurredAt, f.last().OccurredAt, f.source)
		}
	}
}

func TestADeployReleasesOnlyAnItemsNewestHeldEvent(t *testing.T) {
	f := newFixture(t)
	assert.Equal(t, dedupe.Held, f.record(held(at(8, event.Removed))))
	assert.Equal(t, dedupe.Held, f.record(held(at(9, event.Published))))
	assert.Empty(t, f.through)
	f.record(at(7, event.SiteDeployed))
	f.record(at(6, event.SiteDeployed))
	require.Len(t, f.through, 1)
	assert.Equal(t, event.Removed, f.last().Type)
}

func TestRepeatsAreKnownByEitherIDWithinASource(t *testing.T) {
	f := newFixture(t)
	with := func(arrival dedupe.Arrival, deliveryID string) dedupe.Arrival {
		arrival.DeliveryID = deliveryID
		return arrival
	}
	assert.Equal(t, dedupe.Accepted, f.record(with(at(9, event.Published), "one")))
	assert.Equal(t, dedupe.Duplicate, f.record(with(at(9, event.Published), "two")))
	assert.Equal(t, dedupe.Duplicate, f.record(with(at(8, event.Published), "one")))
	assert.Equal(t, dedupe.Accepted, f.record(with(at(8, event.Published), "three")))
	f.source = "other"
	assert.Equal(t, dedupe.Accepted, f.record(with(at(9, event.Published), "one")))

	anonymous := dedupe.Arrival{Event: event.Event{Type: event.SiteChanged}}
	assert.Equal(t, dedupe.Accepted, f.record(with(anonymous, "four")))
	assert.Equal(t, dedupe.Duplicate, f.record(with(anonymous, "four")))
	assert.Equal(t, dedupe.Accepted, f.record(anonymous))
	assert.Equal(t, dedupe.Accepted, f.record(anonymous))
}

func TestAnUnusableTimeBecomesTheTimeOfReceiptButRevivesNothing(t *testing.T) {
	f := newFixture(t)
	assert.Equal(t, dedupe.Accepted, f.record(at(-60, event.Published)))
	assert.Equal(t, noon, f.last().OccurredAt)
	assert.Equal(t, dedupe.Accepted, f.record(at(-1, event.Removed)), "a far future time must not freeze the item")

	f.source = "other"
	f.record(at(9, event.Removed))
	untimed := at(0, event.Published)
	untimed.Event.OccurredAt = time.Time{}
	assert.Equal(t, dedupe.Stale, f.record(untimed))
	assert.Equal(t, dedupe.Stale, f.record(at(-60, event.Published)))
}

func TestARemovalInheritsWhatItLacksAndOnlyOnePublishIsFirst(t *testing.T) {
	f := newFixture(t)
	f.record(at(10, event.Saved))
	publish := at(9, event.Published)
	publish.Event.Item.Title, publish.Event.Item.Collection = "Opening hours", "blog"
	f.record(publish)
	assert.True(t, f.last().FirstPublish)
	f.record(at(8, event.Removed))
	assert.Equal(t, "Opening hours", f.last().Item.Title)
	assert.Equal(t, "blog", f.last().Item.Collection)
	f.record(at(7, event.Published))
	assert.False(t, f.last().FirstPublish)
}

func TestIDsAreKnownAfterACrashHoweverFarTheirFilingGot(t *testing.T) {
	for name, filing := range map[string]func(*fixture){
		"not begun": func(*fixture) {},
		"cut short": func(f *fixture) {
			ctx, cancel := context.WithTimeout(f.t.Context(), 100*time.Millisecond)
			defer cancel()
			require.ErrorIs(f.t, dedupe.File(ctx, f.db, 10*time.Millisecond), context.DeadlineExceeded)
		},
		"done": func(f *fixture) { require.NoError(f.t, dedupe.File(f.t.Context(), f.db, 0)) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			f := openFixture(t, dir)
			draft := func(n int, deliveryID string) dedupe.Arrival {
				arrival := at(n, event.Saved)
				arrival.DeliveryID = fmt.Sprint(deliveryID, n%100)
				return arrival
			}
			for n := range 100 {
				require.Equal(t, dedupe.Accepted, f.record(draft(n, "first")))
			}
			require.Equal(t, dedupe.Duplicate, f.record(draft(100, "first")))
			filing(f)
			require.NoError(t, f.db.Close())

			f = openFixture(t, dir)
			for n := range 100 {
				require.Equal(t, dedupe.Duplicate, f.record(draft(n, "second")), "by its event id")
				require.Equal(t, dedupe.Duplicate, f.record(draft(n+200, "first")), "by its delivery id")
			}
			assert.Equal(t, dedupe.Accepted, f.record(draft(100, "third")), "this event never got in")
		})
	}
}
