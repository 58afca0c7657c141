package queue

import (
	"cmp"
	"slices"
	"time"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/store"
	"github.com/cmsgate/cmsgate/worker"
)

const (
	// startWindow is how long a batch may wait for a worker.
	startWindow = 2 * time.Second
	// leaseGrace is how long after its deadline a lost attempt is made again.
	leaseGrace = time.Second
	// maxRefusals is how often an event is offered to a destination that objects to it.
	maxRefusals = 3
	// probeChoices is how many lanes a probe is chosen from.
	probeChoices = 64
)

// Ending is how a job ended, in the table `outcomes`.
type Ending string

// The endings. Only Dead asks for the operator.
const (
	Delivered  Ending = "done"
	Dead       Ending = "dead"
	Filtered   Ending = "filtered"
	Superseded Ending = "superseded"
	// Discarded is a dead letter that the operator has given up on.
	Discarded Ending = "discarded"
)

// lane is a row of the table `lanes`.
type lane struct {
	item, sequence     int64
	queuedAt, deadline store.Time
	attempts, refusals int64
	failingSince       store.Time
	revision, covered  int64
	recheckAt          store.Time
}

func (l *lane) columns() []any {
	return []any{&l.item, &l.sequence, &l.queuedAt, &l.deadline, &l.attempts, &l.refusals, &l.failingSince, &l.revision, &l.covered, &l.recheckAt}
}

const selectLanes = `
	SELECT item, sequence, queued_at, deadline, attempts, refusals, failing_since, revision, covered, recheck_at
	FROM lanes WHERE destination = ? `

// rules are what differs between the kinds of destination.
type rules interface {
	enqueue(tx *store.Tx, line *Line, job Job, now store.Time) error
	// claim leases due lanes and returns their batches.
	claim(t *turn, granted allowance, loader Loader) ([]*flight, error)
	// settle records the result of an attempt.
	settle(t *turn, f finished) error
}

func rulesOf(kind config.Kind) rules {
	switch kind {
	case config.Index:
		return indexRules{}
	case config.Trigger:
		return triggerRules{}
	default:
		return streamRules{}
	}
}

// turn is the dispatcher's work on one line within one transaction.
type turn struct {
	tx     *store.Tx
	line   *Line
	policy *config.Policy
	now    store.Time
	clock  func() store.Time
	// started is when this process's queue did.
	started store.Time
	// inProcess says that calls are made by this process.
	inProcess bool
	// settled are the lanes whose results this transaction has recorded.
	settled map[int64]struct{}
	// dead are the results that made dead letters.
	dead []finished
}

// dueLanes returns up to limit lanes that may be attempted now, longest due first.
func (t *turn) dueLanes(limit int, granted allowance) ([]lane, error) {
	query, choices := selectLanes+`AND due <= ? ORDER BY due LIMIT ?`, limit
	if granted.probe {
		choices = max(limit, probeChoices)
		if granted.newest {
			query = selectLanes + `AND due <= ? ORDER BY due DESC LIMIT ?`
		}
	}
	candidates, err := store.All(t.tx, (*lane).columns, query, t.line.ID, t.now, choices)
	if err != nil {
		return nil, err
	}
	if granted.probe {
		// The lane that has failed least is the least likely to be at fault itself.
		slices.SortStableFunc(candidates, func(a, b lane) int { return cmp.Compare(a.attempts, b.attempts) })
	}
	due := candidates[:0]
	for _, l := range candidates[:min(limit, len(candidates))] {
		_, busy := t.line.busy[l.item]
		if _, settled := t.settled[l.item]; settled || !busy {
			due = append(due, l)
		} else if err := t.postpone(l, t.now+int64(leaseGrace)); err != nil {
			// The lease ran out while this process was stalled; the result is on its way.
			return nil, err
		}
	}
	return due, nil
}

func (t *turn) postpone(l lane, due store.Time) error {
	return t.tx.Exec(`UPDATE lanes SET due = ? WHERE destination = ? AND item = ?`, due, t.line.ID, l.item)
}

// lookAgain returns when to ask again whether a job is ready: soon at first, then less often.
func (t *turn) lookAgain(l lane) store.Time {
	return t.now + min(max((t.now-l.queuedAt)/4, int64(25*time.Millisecond)), int64(time.Second))
}

// lease records an attempt before it starts. If no result ever comes, the lane
// simply falls due again after the deadline.
func (t *turn) lease(l *lane) error {
	l.attempts++
	l.deadline = t.now + int64(startWindow+t.policy.Timeout)
	return t.tx.Exec(`UPDATE lanes SET due = ?, deadline = ?, attempts = ?, recheck_at = ? WHERE destination = ? AND item = ?`,
		l.deadline+int64(leaseGrace), l.deadline, l.attempts, l.recheckAt, t.line.ID, l.item)
}

// newFlight starts a batch; the caller adds its jobs.
func (t *turn) newFlight(granted allowance, parallel int) *flight {
	return &flight{line: t.line, probe: granted.probe, batch: &worker.Batch{
		Destination: t.line.Name,
		Kind:        t.policy.Kind,
		Sealed:      t.line.settings.Load().Sealed,
		// Counted from the lease, so that a slow commit cannot push a call past it.
		StartBy:  time.Now().Add(startWindow - time.Duration(t.clock()-t.now)),
		Timeout:  t.policy.Timeout,
		Parallel: parallel,
	}}
}

// retry puts a lane back after an attempt that did not succeed. It reports
// false, and changes nothing, if the job should become a dead letter instead.
func (t *turn) retry(l lane, f finished) (bool, error) {
	due := t.now
	switch {
	case f.Status == destinations.NotStarted:
		l.attempts--
	case f.Lost, f.Status == destinations.Gone:
	default:
		if f.Status == destinations.Refused {
			l.refusals++
		}
		l.failingSince = cmp.Or(l.failingSince, t.now)
		expired := t.policy.Kind != config.Index && t.now-l.failingSince >= int64(t.policy.Retry.GiveUpAfter)
		if expired || l.refusals >= maxRefusals {
			return false, nil
		}
		due += int64(backoff(t.policy.Retry, l.attempts, f.RetryAfter))
	}
	return true, t.tx.Exec(`
		UPDATE lanes SET due = ?, deadline = 0, attempts = ?, refusals = ?, failing_since = ?, recheck_at = ?,
		                 last_error = coalesce(nullif(?, ''), last_error)
		WHERE destination = ? AND item = ?`,
		due, l.attempts, l.refusals, l.failingSince, l.recheckAt, f.Detail, t.line.ID, l.item)
}

// conclude returns how a job ends, or "" after putting it back for another attempt.
func (t *turn) conclude(l lane, f finished) (Ending, error) {
	if f.Status == destinations.Done {
		return Delivered, nil
	}
	if retried, err := t.retry(l, f); retried || err != nil {
		return "", err
	}
	t.dead = append(t.dead, f)
	return Dead, nil
}

func (t *turn) record(l lane, ending Ending, detail string) error {
	return t.tx.Exec(`INSERT OR REPLACE INTO outcomes (sequence, destination, ending, at, attempts, detail) VALUES (?, ?, ?, ?, ?, ?)`,
		l.sequence, t.line.ID, string(ending), t.now, l.attempts, detail)
}

// restart gives a lane a clean slate for its next job.
func (t *turn) restart(l lane, due store.Time) error {
	return t.tx.Exec(`
		UPDATE lanes SET sequence = ?, due = ?, queued_at = ?, covered = ?, recheck_at = ?,
		                 deadline = 0, attempts = 0, refusals = 0, failing_since = 0, last_error = ''
		WHERE destination = ? AND item = ?`, l.sequence, due, l.queuedAt, l.covered, l.recheckAt, t.line.ID, l.item)
}

func (t *turn) drop(l lane) error {
	return t.tx.Exec(`DELETE FROM lanes WHERE destination = ? AND item = ?`, t.line.ID, l.item)
}

// nextDue returns when the line's earliest lane is due.
func (t *turn) nextDue() (store.Time, error) {
	due, found, err := store.One(t.tx, store.Value[store.Time], `SELECT due FROM lanes WHERE destination = ? ORDER BY due LIMIT 1`, t.line.ID)
	if !found {
		return never, err
	}
	return due, nil
}

// hasten ends the backoff of a line's failed lanes.
func hasten(tx *store.Tx, line *Line, now store.Time) error {
	return tx.Exec(`UPDATE lanes SET due = ?2 WHERE destination = ?1 AND due > ?2 AND deadline = 0 AND failing_since != 0`, line.ID, now)
}
