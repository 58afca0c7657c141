// Package queue is the outbox. Jobs live in SQLite, which alone decides their
// order, retries and dead letters; a Runner only makes the attempts.
package queue

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
	"github.com/cmsgate/cmsgate/worker"
)

// Runner gets a batch done: *worker.Worker in this process, or Asynq's workers.
type Runner interface {
	// Run reports each job once, by shortly after the batch's deadline. A job
	// whose call may still be under way when ctx ends is left unreported.
	Run(ctx context.Context, batch *worker.Batch, report worker.Report)
}

// Loader turns a job into what its destination is sent, at the last moment.
type Loader interface {
	// Event returns a stream's or a trigger's event.
	Event(tx *store.Tx, line *Line, sequence int64) (*event.Event, Readiness, error)
	// Change returns what an index should now hold for an item.
	Change(tx *store.Tx, line *Line, item int64) (destinations.Change, Readiness, error)
}

// Readiness says whether a job should go now. A Loader bounds every wait but that of Orphaned.
type Readiness int

const (
	// Ready jobs go now.
	Ready Readiness = iota
	// Lagging means that the CMS's API does not show the change yet.
	Lagging
	// Undeployed means that a deploy is expected to follow the event.
	Undeployed
	// Unwanted jobs end with no attempt.
	Unwanted
	// Unconfirmed is Ready for a trigger, though no deploy has followed the event. One still may.
	Unconfirmed
	// Orphaned means that the item's source has left the config. An index's job waits for Adopt.
	Orphaned
)

// Queue holds the lines of all destinations. It is safe for concurrent use.
type Queue struct {
	db  *store.DB
	log *slog.Logger
	// OnResult, if set before Run, sees each attempt's result once it is recorded.
	OnResult func(line *Line, result worker.Result)

	started time.Time
	signal  chan struct{}

	// mu also guards every Line's changing fields.
	mu       sync.Mutex
	lines    map[string]*Line
	finished []finished
}

// New returns a queue with no lines.
func New(db *store.DB, log *slog.Logger) *Queue {
	return &Queue{db: db, log: log, started: time.Now(), signal: make(chan struct{}, 1), lines: map[string]*Line{}}
}

// now follows the monotonic clock, so a jump of the wall clock neither
// strands a job nor ends an attempt early.
func (q *Queue) now() store.Time {
	return store.TimeOf(q.started) + int64(time.Since(q.started))
}

func (q *Queue) notify() {
	select {
	case q.signal <- struct{}{}:
	default:
	}
}

// Destination is what the queue needs to know of one.
type Destination struct {
	Name   string
	Policy config.Policy
	// Fingerprint changes with the destination's address; that ends a 410.
	Fingerprint string
	// Sealed goes to the worker with each batch, for a destination that is not in the config.
	Sealed []byte
}

type destinationRow struct {
	id          int64
	kind        config.Kind
	state       State
	fingerprint string
}

func (r *destinationRow) columns() []any { return []any{&r.id, &r.kind, &r.state, &r.fingerprint} }

// Open returns a destination's line, which is dispatched once tx commits. Work
// that was waiting under that name goes on, and an open line takes the new settings.
func (q *Queue) Open(tx *store.Tx, destination Destination) (*Line, error) {
	row, _, err := store.One(tx, (*destinationRow).columns, `
		INSERT INTO destinations (name, kind, fingerprint) VALUES (?1, ?2, ?3)
		ON CONFLICT DO UPDATE SET
			state = iif(state = 'disabled' AND fingerprint != ?3, 'active', state),
			kind = iif(EXISTS (SELECT 1 FROM lanes WHERE destination = id), kind, ?2),
			fingerprint = ?3
		RETURNING id, kind, state, fingerprint`, destination.Name, destination.Policy.Kind, destination.Fingerprint)
	if err != nil {
		return nil, err
	}
	if row.kind != destination.Policy.Kind {
		return nil, fmt.Errorf("destination %q has unfinished work as a %s and cannot become a %s; give the new one another name",
			destination.Name, row.kind, destination.Policy.Kind)
	}
	if row.kind == config.Trigger {
		if err := repace(tx, row.id, destination.Policy); err != nil {
			return nil, err
		}
	}
	if err := pullBack(tx, row.id, destination.Policy, q.now()); err != nil {
		return nil, err
	}
	line, open := q.Line(destination.Name)
	if !open || line.ID != row.id {
		line = &Line{ID: row.id, Name: destination.Name, busy: map[int64]struct{}{}}
		line.settings.Store(&destination)
	}
	tx.AfterCommit(func() {
		q.update(func() {
			line.configure(&destination, row.state)
			q.lines[line.Name] = line
		})
	})
	return line, nil
}

// Park stops dispatching a line and keeps its work.
func (q *Queue) Park(name string) {
	q.update(func() { delete(q.lines, name) })
}

// Line returns an open line.
func (q *Queue) Line(name string) (*Line, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	line, open := q.lines[name]
	return line, open
}

// update changes what the dispatcher knows, and wakes it.
func (q *Queue) update(change func()) {
	q.mu.Lock()
	change()
	q.mu.Unlock()
	q.notify()
}

// SetState pauses, resumes or disables a line. Resuming makes failed work due at once.
func (q *Queue) SetState(tx *store.Tx, line *Line, state State) error {
	if err := tx.Exec(`UPDATE destinations SET state = ? WHERE id = ?`, state, line.ID); err != nil {
		return err
	}
	tx.AfterCommit(func() {
		q.update(func() { line.state, line.due, line.health.notBefore = state, 0, 0 })
	})
	if state == Active {
		return hasten(tx, line, q.now())
	}
	return nil
}

// Job is one event to deliver, or for an index one item to write.
type Job struct {
	// Item is 0 for an event with no item.
	Item     int64
	Sequence int64
}

// Enqueue adds a job to a line, in the caller's transaction.
func (q *Queue) Enqueue(tx *store.Tx, line *Line, job Job) error {
	now := q.now()
	policy := line.Policy()
	if err := rulesOf(policy.Kind).enqueue(tx, line, job, now); err != nil {
		return err
	}
	due := now + int64(min(policy.Quiet, policy.MaxWait))
	tx.AfterCommit(func() { q.wake(line, due) })
	return nil
}

// wake tells the dispatcher that a line has work at a time.
func (q *Queue) wake(line *Line, due store.Time) {
	q.mu.Lock()
	sooner := due < line.due
	line.due = min(line.due, due)
	q.mu.Unlock()
	if sooner {
		q.notify()
	}
}
