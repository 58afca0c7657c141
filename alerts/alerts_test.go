package alerts_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/alerts"
	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/gateway"
	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/operate"
	"github.com/cmsgate/cmsgate/store"
)

var settings = config.Alerts{To: "ops", After: 2 * time.Minute, HeldAfter: time.Hour}

type fixture struct {
	t       *testing.T
	db      *store.DB
	watcher *alerts.Watcher
	now     time.Time

	status    operate.Status
	statusErr error
	answer    destinations.Status
	offered   []*event.Event
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	db, err := store.Open(t.Context(), t.TempDir(), slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	f := &fixture{t: t, db: db, now: time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC), answer: destinations.Done}
	f.restart()
	f.heal()
	return f
}

func (f *fixture) restart() {
	var err error
	f.watcher, err = alerts.New(f.t.Context(), alerts.Parts{
		DB: f.db, Log: slog.New(slog.DiscardHandler),
		Status: func(context.Context) (operate.Status, error) { return f.status, f.statusErr },
		Others: func(context.Context) ([]alerts.Sign, error) { return nil, nil },
		Send: func(_ context.Context, e *event.Event) destinations.Outcome {
			f.offered = append(f.offered, e)
			return destinations.Outcome{Status: f.answer}
		},
	})
	require.NoError(f.t, err)
}

func (f *fixture) heal() {
	f.status, f.statusErr = operate.Status{
		Sources:      []operate.SourceStatus{{Name: "blog", Health: operate.Healthy, LastReceived: f.now}},
		Destinations: []operate.DestinationStatus{{Name: "hook", Health: operate.Healthy, LastSuccess: f.now}},
		Storage:      operate.Storage{FreeBytes: 10 << 30},
	}, nil
}

// minutes checks once a minute, and returns what was offered to the destination.
func (f *fixture) minutes(count int) []*event.Event {
	f.offered = nil
	for range count {
		f.now = f.now.Add(time.Minute)
		f.watcher.Check(f.t.Context(), settings, f.now)
	}
	return f.offered
}

func (f *fixture) requireOne(t event.Type, words string) {
	f.t.Helper()
	offered := f.minutes(5)
	require.Len(f.t, offered, 1)
	assert.Equal(f.t, t, offered[0].Type)
	assert.Contains(f.t, offered[0].Message, words)
}

func (f *fixture) hook() *operate.DestinationStatus { return &f.status.Destinations[0] }

func (f *fixture) refuse(total int64) {
	f.status.Sources[0].Health = operate.Refusing
	f.status.Refusals = []gateway.Refusal{{Source: "blog", Status: http.StatusUnauthorized, Count: total}}
}

func TestEachTroubleIsToldOnceAndItsEndOnce(t *testing.T) {
	// afterRestart is how the same trouble looks to a process that has seen nothing yet.
	for words, trouble := range map[string]struct{ begin, afterRestart func(*fixture) }{
		"2 dead letters": {begin: func(f *fixture) { f.hook().DeadLetters = 2 }},
		"disabled":       {begin: func(f *fixture) { f.hook().Health = operate.Disabled }},
		"held events":    {begin: func(f *fixture) { f.status.Sources[0].Held, f.status.Sources[0].HeldSince = 1, f.now.Add(-time.Hour) }},
		"of disk":        {begin: func(f *fixture) { f.status.Storage.FreeBytes = 1 << 20 }},
		"database":       {begin: func(f *fixture) { f.statusErr = errors.New("disk I/O error") }},
		"is down": {
			func(f *fixture) { f.hook().Health, f.hook().FailingSince = operate.Down, f.now },
			func(f *fixture) { *f.hook() = operate.DestinationStatus{Name: "hook", Health: operate.Failing} },
		},
		"No worker": {
			func(f *fixture) { f.hook().Health, f.hook().LastError = operate.Stalled, "none runs" },
			func(f *fixture) {
				*f.hook() = operate.DestinationStatus{Name: "hook", Health: operate.Healthy, Work: operate.Work{Backlog: 1}}
			},
		},
		"401": {
			func(f *fixture) { f.refuse(3) },
			func(f *fixture) { f.status.Sources[0].Health, f.status.Refusals = operate.Healthy, nil },
		},
	} {
		t.Run(words, func(t *testing.T) {
			f := newFixture(t)
			assert.Empty(t, f.minutes(5))
			trouble.begin(f)
			f.requireOne(event.AlertFiring, words)
			f.restart()
			if trouble.afterRestart != nil {
				trouble.afterRestart(f)
			}
			assert.Empty(t, f.minutes(5))
			f.heal()
			f.requireOne(event.AlertResolved, words)
			f.restart()
			assert.Empty(t, f.minutes(5))
		})
	}
}

func TestBlipsAndStrayRequestsAreNoTrouble(t *testing.T) {
	f := newFixture(t)
	for round := range int64(3) {
		f.hook().Health, f.hook().FailingSince = operate.Down, f.now
		f.refuse(2 * (round + 1))
		assert.Empty(t, f.minutes(2))
		refusals := f.status.Refusals
		f.heal()
		f.status.Refusals = refusals
		assert.Empty(t, f.minutes(1))
	}
}

func TestAnAlertIsOfferedUntilTakenAndSilencesTheHeartbeatMeanwhile(t *testing.T) {
	f, heartbeat := newFixture(t), harness.NewReceiver(t)
	address, err := config.ParseURL(heartbeat.URL)
	require.NoError(t, err)
	f.answer, f.hook().DeadLetters = destinations.Failed, 1
	first := f.minutes(1)[0]
	f.watcher.Beat(t.Context(), address)
	assert.Empty(t, heartbeat.Calls())

	f.heal()
	f.restart()
	f.answer = destinations.Done
	offered := f.minutes(5)
	require.Len(t, offered, 2)
	assert.Equal(t, first, offered[0])
	assert.Equal(t, event.AlertResolved, offered[1].Type)
	f.watcher.Beat(t.Context(), address)
	assert.Len(t, heartbeat.Calls(), 1)
}

func TestAlertsNeedNoWritableDatabase(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.db.Close())
	f.status.Storage.FreeBytes = 0
	f.requireOne(event.AlertFiring, "of disk")
}
