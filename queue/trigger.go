package queue

import (
	"strconv"
	"time"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

const (
	day = int64(24 * time.Hour)
	// summaryEvents is how many of a burst's newest events are read for its summary.
	summaryEvents = 5 * destinations.MaxSummaryChanges
)

// triggerRules keep one lane, whose jobs are all covered by the next call.
type triggerRules struct{}

func (triggerRules) enqueue(tx *store.Tx, line *Line, job Job, now store.Time) error {
	if err := addJob(tx, line, Job{Sequence: job.Sequence}, now); err != nil {
		return err
	}
	// A lane that only owes a repeat of its last call starts a new burst here.
	policy := line.Policy()
	return tx.Exec(`
		INSERT INTO lanes (destination, item, sequence, queued_at, due) VALUES (?1, 0, ?2, ?3, ?3 + min(?4, ?5))
		ON CONFLICT DO UPDATE SET
			sequence = max(sequence, ?2),
			queued_at = iif(sequence > covered, queued_at, ?3),
			due = iif(deadline = 0 AND failing_since = 0, min(?3 + ?4, iif(sequence > covered, queued_at, ?3) + ?5), due)`,
		line.ID, job.Sequence, now, int64(policy.Quiet), int64(policy.MaxWait))
}

// repace times a pending call by the present policy, so that a shorter wait or
// a raised max_per_day need not sit out what the old one decided.
func repace(tx *store.Tx, destination int64, policy config.Policy) error {
	return tx.Exec(`
		UPDATE lanes SET due = min(queued_at + ?3,
			?2 + coalesce((SELECT queued_at FROM jobs WHERE destination = ?1 AND item = 0 ORDER BY sequence DESC LIMIT 1), 0))
		WHERE destination = ?1 AND deadline = 0 AND failing_since = 0`, destination, int64(policy.Quiet), int64(policy.MaxWait))
}

func (r triggerRules) claim(t *turn, granted allowance, loader Loader) ([]*flight, error) {
	due, err := t.dueLanes(1, granted)
	if len(due) == 0 || t.line.reserved.Load() > 0 {
		return nil, err
	}
	l := due[0]
	allowedAt, err := r.allowedAt(t)
	if err != nil {
		return nil, err
	}
	if allowedAt > t.now {
		return nil, t.postpone(l, allowedAt)
	}
	b, err := readBurst(t, l, loader)
	if err != nil {
		return nil, err
	}
	overdueAt := l.queuedAt + int64(t.policy.MaxWait)
	if l.sequence <= l.covered {
		overdueAt = never
	}
	if b.unsettled && t.now < overdueAt {
		return nil, t.postpone(l, min(t.lookAgain(l), overdueAt))
	}
	if err := t.lease(&l); err != nil {
		return nil, err
	}
	f := t.newFlight(granted, 1)
	f.lanes, f.batch.Summary, f.owed = []lane{l}, &b.summary, b.lagging
	f.call, err = openCall(t, b)
	return []*flight{f}, err
}

// allowedAt returns when min_interval and max_per_day allow the next call.
func (triggerRules) allowedAt(t *turn) (store.Time, error) {
	// A call in the future was recorded before the clock was set back.
	if err := t.tx.Exec(`UPDATE calls SET at = ?2 WHERE destination = ?1 AND at > ?2`, t.line.ID, t.now); err != nil {
		return 0, err
	}
	if err := t.tx.Exec(`DELETE FROM calls WHERE destination = ? AND at < ?`, t.line.ID, t.now-max(day, int64(t.policy.MinInterval))); err != nil {
		return 0, err
	}
	last, _, err := store.One(t.tx, store.Value[store.Time], `SELECT at FROM calls WHERE destination = ? ORDER BY at DESC LIMIT 1`, t.line.ID)
	allowedAt := last + int64(t.policy.MinInterval)
	if err != nil || t.policy.MaxPerDay == 0 {
		return allowedAt, err
	}
	oldest, _, err := store.One(t.tx, store.Value[store.Time],
		`SELECT at FROM calls WHERE destination = ? AND counted ORDER BY at DESC LIMIT 1 OFFSET ?`, t.line.ID, t.policy.MaxPerDay-1)
	return max(allowedAt, oldest+day), err
}

// burst is the events that the next call would cover.
type burst struct {
	summary destinations.Summary
	// unsettled says that a build started now could read old content.
	unsettled bool
	// lagging is the newest event that the CMS's API does not show yet.
	lagging int64
	// undeployed has the time of each site's newest change that no deploy has shown.
	undeployed map[siteOf]store.Time
}

type siteOf struct{ source, site string }

func readBurst(t *turn, l lane, loader Loader) (burst, error) {
	b := burst{undeployed: map[siteOf]store.Time{}, summary: destinations.Summary{
		ID:          event.DigestOf(t.line.Name, strconv.FormatInt(l.sequence, 10), strconv.FormatInt(l.queuedAt, 10)).ID(),
		Destination: t.line.Name,
	}}
	newest, err := store.All(t.tx, store.Value[int64],
		`SELECT sequence FROM jobs WHERE destination = ? AND item = 0 ORDER BY sequence DESC LIMIT ?`, t.line.ID, summaryEvents)
	if err != nil {
		return b, err
	}
	listed := map[destinations.SummaryChange]bool{}
	for _, sequence := range newest {
		e, readiness, err := loader.Event(t.tx, t.line, sequence)
		if err != nil {
			return b, err
		}
		b.note(sequence, e, readiness)
		change, identity := Summarise(e)
		b.list(listed, change, identity)
		if e.PreviousURL != "" {
			change.URL, identity.URL = e.PreviousURL, e.PreviousURL
			b.list(listed, change, identity)
		}
	}
	// The changes of a burst that was given up on are in no later summary.
	behind, err := isBehind(t)
	if err != nil {
		return b, err
	}
	b.summary.Events, _, err = store.One(t.tx, store.Value[int], `SELECT count(*) FROM jobs WHERE destination = ? AND item = 0`, t.line.ID)
	b.summary.Truncated = b.summary.Truncated || behind || b.summary.Events > len(newest)
	return b, err
}

func (b *burst) note(sequence int64, e *event.Event, readiness Readiness) {
	b.unsettled = b.unsettled || readiness == Lagging || readiness == Undeployed
	switch readiness {
	case Lagging:
		b.lagging = max(b.lagging, sequence)
	case Undeployed, Unconfirmed:
		at := siteOf{e.Source, e.Site}
		b.undeployed[at] = max(b.undeployed[at], store.TimeOf(e.OccurredAt))
	}
}

func (b *burst) list(listed map[destinations.SummaryChange]bool, change, identity destinations.SummaryChange) {
	switch {
	case listed[identity]:
	case len(b.summary.Changes) == destinations.MaxSummaryChanges:
		b.summary.Truncated = true
	default:
		listed[identity] = true
		b.summary.Changes = append(b.summary.Changes, change)
	}
}

// Summarise returns an event's line, and what makes a later line a repeat of it.
// An item that moved keeps a line for each URL, since both pages have changed.
func Summarise(e *event.Event) (change, identity destinations.SummaryChange) {
	change = destinations.SummaryChange{Type: e.Type, Action: e.Action, Source: e.Source}
	if e.Item == nil {
		return change, change
	}
	change.Key, change.Collection, change.Locale, change.URL = e.Item.Key, e.Item.Collection, e.Item.Locale, e.Item.URL
	return change, destinations.SummaryChange{Key: change.Key, URL: change.URL}
}

func (r triggerRules) settle(t *turn, f finished) error {
	if err := closeCall(t, f); err != nil {
		return err
	}
	l := f.lane()
	ending, err := t.conclude(l, f)
	if ending == "" {
		return err
	}
	// One dead letter, on the newest event, stands for the whole burst.
	earlier, owed := Delivered, f.flight.owed
	if ending == Dead {
		earlier, owed = Superseded, 0
	}
	if err := noteEnding(t, ending); err != nil {
		return err
	}
	if err := t.tx.Exec(`
		INSERT OR REPLACE INTO outcomes (sequence, destination, ending, at, attempts, detail)
		SELECT sequence, destination, ?, ?, ?, '' FROM jobs WHERE destination = ? AND item = 0 AND sequence < ?`,
		earlier, t.now, l.attempts, t.line.ID, l.sequence); err != nil {
		return err
	}
	if err := t.record(l, ending, f.Detail); err != nil {
		return err
	}
	// If max_wait forced the call while the API lagged, that event is owed another.
	if err := t.tx.Exec(`DELETE FROM jobs WHERE destination = ? AND item = 0 AND sequence <= ? AND sequence != ?`, t.line.ID, l.sequence, owed); err != nil {
		return err
	}
	return r.reschedule(t, l)
}

// reschedule plans the call that events during the last one have earned.
func (triggerRules) reschedule(t *turn, l lane) error {
	last, found, err := store.One(t.tx, (*waitingJob).columns,
		`SELECT sequence, queued_at FROM jobs WHERE destination = ? AND item = 0 ORDER BY sequence DESC LIMIT 1`, t.line.ID)
	if err != nil {
		return err
	}
	if !found {
		return t.drop(l)
	}
	l.queuedAt, _, err = store.One(t.tx, store.Value[store.Time],
		`SELECT coalesce(min(queued_at), ?) FROM jobs WHERE destination = ? AND item = 0 AND sequence > ?`, t.now, t.line.ID, l.sequence)
	if err != nil {
		return err
	}
	l.covered, l.sequence = l.sequence, last.sequence
	return t.restart(l, min(last.queuedAt+int64(t.policy.Quiet), l.queuedAt+int64(t.policy.MaxWait)))
}
