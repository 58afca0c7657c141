package dedupe

import (
	"context"
	"math"
	"time"

	"github.com/cmsgate/cmsgate/store"
)

const (
	// TrafficKept is how far back the counts by the minute go.
	TrafficKept = 48 * time.Hour
	// tallyStep bounds the entries that are counted at a time.
	tallyStep = 10_000
	// freshest bounds the entries, not tallied yet, that a reader counts itself.
	freshest = 2000
)

// Count is how many entries of one source got one verdict in a period.
type Count struct {
	Start   store.Time
	Source  string
	Verdict Verdict
	Entries int64

	firstSequence, lastSequence int64
	lastAt                      store.Time
}

func (c *Count) columns() []any {
	return []any{&c.Start, &c.Source, (*string)(&c.Verdict), &c.Entries, &c.firstSequence, &c.lastSequence, &c.lastAt}
}

// countAfter counts the next tallyStep entries after a sequence.
func countAfter(q store.Querier, sequence int64, period time.Duration) ([]Count, error) {
	return store.All(q, (*Count).columns, `
		SELECT received_at / ?2 * ?2, source, verdict, count(*), min(sequence), max(sequence), max(received_at)
		FROM (SELECT sequence, source, verdict, received_at FROM events WHERE sequence > ?1 ORDER BY sequence LIMIT ?3)
		GROUP BY 1, 2, 3`, sequence, int64(period), tallyStep)
}

func tallied(q store.Querier) (int64, error) {
	sequence, _, err := store.One(q, store.Value[int64], `SELECT sequence FROM tally`)
	return sequence, err
}

// Tally counts the next part of the log, and reports whether there may be more.
// Counting afterwards, beside the writer, costs an answer nothing.
func Tally(ctx context.Context, db *store.DB) (more bool, err error) {
	last, err := tallied(db.Reader(ctx))
	if err != nil {
		return false, err
	}
	counts, err := countAfter(db.Reader(ctx), last, time.Minute)
	if len(counts) == 0 {
		return false, err
	}
	var entries int64
	for _, c := range counts {
		entries += c.Entries
	}
	return entries == tallyStep, db.Write(ctx, func(tx *store.Tx) error {
		// Someone else may have counted the same part meanwhile.
		if now, err := tallied(tx); now != last || err != nil {
			return err
		}
		for _, c := range counts {
			if err := c.save(tx); err != nil {
				return err
			}
		}
		return tx.Exec(`DELETE FROM traffic WHERE minute < ?`, store.TimeOf(time.Now().Add(-TrafficKept)))
	})
}

func (c *Count) save(tx *store.Tx) error {
	if err := tx.Exec(`INSERT INTO traffic VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET count = count + ?4`,
		c.Start, c.Source, string(c.Verdict), c.Entries, c.firstSequence); err != nil {
		return err
	}
	if err := tx.Exec(`INSERT INTO heard VALUES (?1, ?2) ON CONFLICT DO UPDATE SET at = max(at, ?2)`, c.Source, c.heardAt()); err != nil {
		return err
	}
	return tx.Exec(`UPDATE tally SET sequence = max(sequence, ?)`, c.lastSequence)
}

// heardAt leaves out replays, which say nothing of whether the CMS still sends.
func (c *Count) heardAt() store.Time {
	if c.Verdict == Replayed {
		return 0
	}
	return c.lastAt
}

// Traffic is a summary of the log.
type Traffic struct {
	// Counts may have several for one period, source and verdict.
	Counts []Count
	// Heard has each source in the log, and the time of its latest entry.
	Heard map[string]store.Time
}

// TrafficSince counts the entries since a time, in periods of whole minutes.
// While Tally is far behind, some are missing.
func TrafficSince(q store.Querier, since time.Time, period time.Duration) (Traffic, error) {
	// One query, so that the counts and their bound are of one moment.
	counts, err := store.All(q, (*Count).columns, `
		SELECT 0, '', '', 0, 0, sequence, 0 FROM tally
		UNION ALL SELECT 0, source, '', 0, 0, 0, at FROM heard
		UNION ALL SELECT minute / ?2 * ?2, source, verdict, sum(count), 0, 0, 0 FROM traffic WHERE minute >= ?1 GROUP BY 1, 2, 3`,
		store.TimeOf(since), int64(period))
	if err != nil {
		return Traffic{}, err
	}
	last, err := LastBefore(q, math.MaxInt64)
	if err != nil {
		return Traffic{}, err
	}
	fresh, err := countAfter(q, max(counts[0].lastSequence, last-freshest), period)
	traffic := Traffic{Heard: map[string]store.Time{}}
	for _, c := range append(counts[1:], fresh...) {
		traffic.Heard[c.Source] = max(traffic.Heard[c.Source], c.heardAt())
		if c.Start >= store.TimeOf(since) && c.Verdict != Replayed {
			traffic.Counts = append(traffic.Counts, c)
		}
	}
	return traffic, err
}

// SequenceBefore returns a sequence up to which every entry was received before a time.
func SequenceBefore(q store.Querier, since time.Time) (int64, error) {
	minute := since.Truncate(time.Minute)
	if time.Since(minute) >= TrafficKept {
		return 0, nil
	}
	sequence, _, err := store.One(q, store.Value[int64],
		`SELECT coalesce(min(first_sequence) - 1, (SELECT sequence FROM tally)) FROM traffic WHERE minute >= ?`, store.TimeOf(minute))
	return sequence, err
}

// Holding is the events of one source that wait for a deploy.
type Holding struct {
	Count int64
	// Since is when the oldest was received.
	Since store.Time
}

// HoldingOf counts up to limit of a source's held events.
func HoldingOf(q store.Querier, source string, limit int) (Holding, error) {
	holding, _, err := store.One(q, func(h *Holding) []any { return []any{&h.Count, &h.Since} }, `
		SELECT count, coalesce((SELECT received_at FROM events WHERE sequence = first), 0)
		FROM (SELECT count(*) AS count, min(sequence) AS first FROM (SELECT sequence FROM held WHERE source = ? LIMIT ?))`, source, limit)
	return holding, err
}

// FirstSince returns the sequence of the first entry that was received at or after a time.
func FirstSince(q store.Querier, since time.Time) (sequence int64, found bool, err error) {
	floor, err := SequenceBefore(q, since)
	if err != nil {
		return 0, false, err
	}
	return store.One(q, store.Value[int64],
		`SELECT sequence FROM events WHERE sequence > ? AND received_at >= ? ORDER BY sequence LIMIT 1`, floor, store.TimeOf(since))
}
