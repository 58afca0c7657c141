package dedupe

import (
	"bytes"
	"context"
	"time"

	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

// Ids are random, so putting each straight into the table `seen` would make
// every answer write and sync a page or two of its own. They go first into
// `fresh`, a table in memory, and are filed from there in order, many to a page.
// The log has every id too, so after a crash `fresh` is made again from its tail.

// FilingRest is the pause after each 256th of a filing, while answers are being given.
const FilingRest = 20 * time.Millisecond

// deliveryDigest is the key of a delivery id.
func deliveryDigest(source, deliveryID string) event.Digest {
	return event.DigestOf(source, "delivery", deliveryID)
}

// remember reports whether a digest was known, and makes it so.
func remember(tx *store.Tx, digest event.Digest, sequence int64) (known bool, err error) {
	// A digest that is filed becomes NULL, and is ignored like one that is fresh.
	added, err := tx.Change(`INSERT OR IGNORE INTO fresh VALUES (iif(EXISTS (SELECT 1 FROM seen WHERE digest = ?1), NULL, ?1), ?2)`, digest[:], sequence)
	return added == 0, err
}

// markSeen remembers the entry's ids, and reports whether either was known.
func markSeen(tx *store.Tx, entry *Entry) (repeated bool, err error) {
	e := entry.Event
	if entry.DeliveryID != "" {
		if repeated, err = remember(tx, deliveryDigest(e.Source, entry.DeliveryID), e.Sequence); repeated || err != nil {
			return repeated, err
		}
	}
	digest, _ := event.ParseID(e.ID)
	return remember(tx, digest, e.Sequence)
}

// IDs are what a log entry is recognised by. Either may be empty.
type IDs struct {
	Source, EventID, DeliveryID string
}

func (ids IDs) digests() (ofEvent, ofDelivery []byte) {
	e, _ := event.ParseID(ids.EventID)
	d := deliveryDigest(ids.Source, ids.DeliveryID)
	return e[:], d[:]
}

// FirstSeen returns the sequence of the entry that brought one of the ids; 0 if none did.
func FirstSeen(ctx context.Context, db *store.DB, ids IDs) (sequence int64, err error) {
	ofEvent, ofDelivery := ids.digests()
	// Only the writer's connection has `fresh`.
	err = db.Write(ctx, func(tx *store.Tx) (err error) {
		sequence, _, err = store.One(tx, store.Value[int64], `
			SELECT sequence FROM seen WHERE digest IN (?1, ?2) UNION ALL SELECT sequence FROM fresh WHERE digest IN (?1, ?2)`, ofEvent, ofDelivery)
		return err
	})
	return sequence, err
}

// Delete takes an entry out of the log, with the ids that it brought. A
// duplicate brought none, so its original's stay.
func Delete(tx *store.Tx, sequence int64, ids IDs) error {
	ofEvent, ofDelivery := ids.digests()
	for _, table := range []string{"seen", "fresh"} {
		if err := tx.Exec(`DELETE FROM `+table+` WHERE digest IN (?, ?) AND sequence = ?`, ofEvent, ofDelivery, sequence); err != nil {
			return err
		}
	}
	return tx.Exec(`DELETE FROM events WHERE sequence = ?`, sequence)
}

// refresh makes `fresh` from the part of the log whose ids may not be filed.
func refresh(tx *store.Tx) error {
	if err := tx.Exec(`CREATE TEMP TABLE IF NOT EXISTS fresh (digest BLOB PRIMARY KEY, sequence INTEGER NOT NULL) STRICT, WITHOUT ROWID`); err != nil {
		return err
	}
	after, _, err := store.One(tx, store.Value[int64], `SELECT filed_through FROM upkeep`)
	for more := true; more && err == nil; {
		after, more, err = refreshStep(tx, after)
	}
	return err
}

// refreshStep takes a bounded part of the log, so that a long tail costs no memory.
func refreshStep(tx *store.Tx, after int64) (reached int64, more bool, err error) {
	type row struct {
		IDs
		sequence int64
	}
	// A duplicate with no detail was known by an id, and may have brought no event id.
	tail, err := store.All(tx, func(r *row) []any { return []any{&r.sequence, &r.Source, &r.EventID, &r.DeliveryID} }, `
		SELECT sequence, source, iif(verdict = 'duplicate' AND detail = '', '', event_id), delivery_id
		FROM events WHERE sequence > ? ORDER BY sequence LIMIT 64`, after)
	for _, r := range tail {
		ofEvent, ofDelivery := r.digests()
		if err := tx.Exec(`
			INSERT OR IGNORE INTO fresh SELECT ?2, ?1 WHERE ?3 UNION ALL SELECT ?4, ?1 WHERE ?5`,
			r.sequence, ofEvent, r.EventID != "", ofDelivery, r.DeliveryID != ""); err != nil {
			return 0, false, err
		}
		reached = r.sequence
	}
	return reached, len(tail) > 0, err
}

// File moves the ids that have come so far from memory to disk, resting after each step.
func File(ctx context.Context, db *store.DB, rest time.Duration) error {
	through, unfiled, err := store.One(db.Reader(ctx), store.Value[int64],
		`SELECT sequence FROM events WHERE sequence > (SELECT filed_through FROM upkeep) ORDER BY sequence DESC LIMIT 1`)
	if !unfiled {
		return err
	}
	for from := []byte{0}; from != nil; {
		var next []byte
		if err := db.Write(ctx, func(tx *store.Tx) (err error) {
			if next, err = fileStep(tx, from); next != nil || err != nil {
				return err
			}
			return tx.Exec(`UPDATE upkeep SET filed_through = max(filed_through, ?)`, through)
		}); err != nil {
			return err
		}
		from = next
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(rest):
		}
	}
	return nil
}

// fileStep files the next digests that share a first byte, and returns where
// the next step starts; nil if there were none.
func fileStep(tx *store.Tx, from []byte) (next []byte, err error) {
	first, found, err := store.One(tx, store.Value[[]byte], `SELECT digest FROM fresh WHERE digest >= ? ORDER BY digest LIMIT 1`, from)
	if !found {
		return nil, err
	}
	// It is longer than a digest, so it sorts after all that start with its first byte.
	next = append([]byte{first[0]}, bytes.Repeat([]byte{0xff}, len(first))...)
	if err := tx.Exec(`INSERT OR IGNORE INTO seen SELECT digest, sequence FROM fresh WHERE digest >= ? AND digest < ?`, first, next); err != nil {
		return nil, err
	}
	return next, tx.Exec(`DELETE FROM fresh WHERE digest >= ? AND digest < ?`, first, next)
}
