// Package alerts tells the operator once when trouble starts, and once when it
// ends. It calls its destination itself, since the queue may be what is broken.
package alerts

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/operate"
	"github.com/cmsgate/cmsgate/store"
)

// maxRetryAfter keeps one absurd header from silencing alerts.
const maxRetryAfter = 10 * time.Minute

// Parts are what a Watcher works with.
type Parts struct {
	DB     *store.DB
	Status func(context.Context) (operate.Status, error)
	// Others returns the signs of trouble that Status does not cover.
	Others func(context.Context) ([]Sign, error)
	// Send makes one attempt at the destination that takes alerts.
	Send func(context.Context, *event.Event) destinations.Outcome
	Log  *slog.Logger
}

// Watcher keeps track of trouble. What it holds in memory is the truth, so that
// it works on a full disk; the table `alerts` carries that over a restart.
type Watcher struct {
	parts Parts

	open    map[string]*alert
	unsaved bool
	// firstSeen has when each trouble's unbroken run of signs began.
	firstSeen map[string]time.Time
	// forgiven has each source's count of 401s when it last took a delivery.
	forgiven  map[string]int64
	notBefore time.Time
	stuck     atomic.Bool
}

// alert is a row of the table `alerts`.
type alert struct {
	key, message   string
	since, endedAt store.Time
	announced      bool
}

func (a *alert) columns() []any { return []any{&a.key, &a.message, &a.since, &a.endedAt, &a.announced} }

func (a *alert) sinceTime() time.Time { return store.TimeFrom(a.since) }

// New returns a watcher that goes on where the last one stopped.
func New(ctx context.Context, parts Parts) (*Watcher, error) {
	w := &Watcher{parts: parts, open: map[string]*alert{}, firstSeen: map[string]time.Time{}, forgiven: map[string]int64{}}
	stored, err := store.All(parts.DB.Reader(ctx), (*alert).columns, `SELECT key, message, since, ended_at, announced FROM alerts`)
	for _, a := range stored {
		w.open[a.key] = &a
	}
	return w, err
}

// Check looks for trouble, and sends what is owed. Calls must not overlap.
func (w *Watcher) Check(ctx context.Context, settings config.Alerts, now time.Time) {
	if settings.To == "" {
		w.stuck.Store(false)
		return
	}
	found := w.look(ctx, settings, now)
	if ctx.Err() != nil {
		return
	}
	w.update(found, now)
	w.save(ctx)
	if !now.Before(w.notBefore) {
		w.stuck.Store(!w.announce(ctx, now))
		w.save(ctx)
	}
}

func (w *Watcher) look(ctx context.Context, settings config.Alerts, now time.Time) []Sign {
	status, statusErr := w.parts.Status(ctx)
	others, othersErr := w.parts.Others(ctx)
	if err := cmp.Or(statusErr, othersErr); err != nil {
		found := []Sign{{Key: "database", Message: "The gateway cannot read its database: " + err.Error(), Patience: settings.After}}
		for key := range w.open {
			found = append(found, Sign{Key: key})
		}
		return found
	}
	return append(w.signsIn(&status, settings, now), others...)
}

func (w *Watcher) update(found []Sign, now time.Time) {
	possible, present := map[string]bool{}, map[string]time.Time{}
	for _, sign := range found {
		possible[sign.Key] = true
		if sign.Message == "" {
			continue
		}
		present[sign.Key] = cmp.Or(w.firstSeen[sign.Key], now)
		switch open := w.open[sign.Key]; {
		case open == nil && now.Sub(present[sign.Key]) >= sign.Patience:
			w.open[sign.Key], w.unsaved = &alert{key: sign.Key, message: sign.Message, since: store.TimeOf(now)}, true
		case open != nil && open.endedAt != 0:
			// It is back before anyone heard that it had ended.
			open.endedAt, w.unsaved = 0, true
		}
	}
	w.firstSeen = present
	for key, open := range w.open {
		if !possible[key] && open.endedAt == 0 {
			open.endedAt, w.unsaved = store.TimeOf(now), true
		}
	}
}

// announce sends what is owed, oldest trouble first, and reports whether all was taken.
func (w *Watcher) announce(ctx context.Context, now time.Time) (taken bool) {
	taken = true
	for _, a := range slices.SortedFunc(maps.Values(w.open), func(a, b *alert) int { return cmp.Or(cmp.Compare(a.since, b.since), cmp.Compare(a.key, b.key)) }) {
		outcome := w.settle(ctx, a)
		if outcome.Status == destinations.Done {
			continue
		}
		w.parts.Log.Error("cannot send an alert; it is tried again", "alert", a.message, "error", outcome.Detail)
		taken = false
		// A refusal concerns only this message.
		if outcome.Status != destinations.Refused {
			w.notBefore = now.Add(min(outcome.RetryAfter, maxRetryAfter))
			break
		}
	}
	return taken
}

// settle sends the messages that one alert owes, and returns the last outcome.
func (w *Watcher) settle(ctx context.Context, a *alert) destinations.Outcome {
	if !a.announced {
		if outcome := w.parts.Send(ctx, a.event(event.AlertFiring, a.since, a.message)); outcome.Status != destinations.Done {
			return outcome
		}
		a.announced, w.unsaved = true, true
	}
	if a.endedAt != 0 {
		if outcome := w.parts.Send(ctx, a.event(event.AlertResolved, a.endedAt, "Resolved: "+a.message)); outcome.Status != destinations.Done {
			return outcome
		}
		delete(w.open, a.key)
		w.unsaved = true
	}
	return destinations.Outcome{Status: destinations.Done}
}

// event has the same id on every try, in this process or the next.
func (a *alert) event(t event.Type, at store.Time, message string) *event.Event {
	return &event.Event{
		ID: event.DigestOf(string(t), a.key, strconv.FormatInt(a.since, 10)).ID(), Type: t, Action: event.None,
		Source: "cmsgate", Provider: "cmsgate", Origin: event.FromGateway,
		OccurredAt: store.TimeFrom(at), ReceivedAt: store.TimeFrom(at), Message: message,
	}
}

func (w *Watcher) save(ctx context.Context) {
	if !w.unsaved {
		return
	}
	err := w.parts.DB.Write(ctx, func(tx *store.Tx) error {
		err := tx.Exec(`DELETE FROM alerts`)
		for _, a := range w.open {
			err = cmp.Or(err, tx.Exec(`INSERT INTO alerts (key, message, since, ended_at, announced) VALUES (?, ?, ?, ?, ?)`,
				a.key, a.message, a.since, a.endedAt, a.announced))
		}
		return err
	})
	if w.unsaved = err != nil; w.unsaved {
		w.parts.Log.Warn("cannot record the alerts; a restart now may repeat one", "error", err)
	}
}
