package backup

import (
	"context"
	"encoding/json"

	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/ingest"
	"github.com/cmsgate/cmsgate/store"
)

// A restore must not bring back a page. It sets aside the removals that only the
// replaced database has, and the next start admits them like any late webhook.

const (
	removalsStep  = 200
	insertCarried = `INSERT INTO carried (event) VALUES (?)`
)

// carryRemovals takes as many as the old database, which may be lost or damaged, will give.
// A sync's removals stay behind: the next sync finds those that are right.
func carryRemovals(tx *store.Tx, old store.Querier) (count int, err error) {
	backedUp, err := dedupe.LastSequence(tx)
	if err != nil {
		return 0, err
	}
	// The old database may itself be a restore that was never started.
	earlier, _ := store.All(old, store.Value[[]byte], `SELECT event FROM carried`)
	for _, encoded := range earlier {
		if err := tx.Exec(insertCarried, encoded); err != nil {
			return 0, err
		}
	}
	count = len(earlier)
	for after := int64(0); ; {
		states, _ := dedupe.States(old, dedupe.SelectStates+`WHERE id > ? AND sequence > ? AND NOT live AND origin = ? ORDER BY id LIMIT ?`,
			after, backedUp, string(event.FromWebhook), removalsStep)
		if len(states) == 0 {
			return count, nil
		}
		for _, state := range states {
			after = state.ID
			if entry, unreadable := dedupe.EntryAt(old, state.Sequence); unreadable == nil {
				if err := setAside(tx, entry.Event); err != nil {
					return 0, err
				}
				count++
			}
		}
	}
}

func setAside(tx *store.Tx, removal *event.Event) error {
	encoded, err := json.Marshal(removal)
	if err != nil {
		return err
	}
	return tx.Exec(insertCarried, encoded)
}

// AdmitRemovals lets in the removals that a restore carried over. Call it once the routes are set.
func AdmitRemovals(ctx context.Context, db *store.DB, in *ingest.Ingest) (err error) {
	for more := true; more && err == nil; {
		err = db.Write(ctx, func(tx *store.Tx) error {
			removals, err := store.All(tx, store.Value[[]byte],
				`DELETE FROM carried WHERE id IN (SELECT id FROM carried LIMIT ?) RETURNING event`, removalsStep)
			for _, encoded := range removals {
				if err := admit(tx, in, encoded); err != nil {
					return err
				}
			}
			more = len(removals) == removalsStep
			return err
		})
	}
	return err
}

func admit(tx *store.Tx, in *ingest.Ingest, encoded []byte) error {
	var arrival dedupe.Arrival
	if err := json.Unmarshal(encoded, &arrival.Event); err != nil {
		return err
	}
	entry, err := in.Admit(tx, &arrival)
	if err != nil || entry.Verdict != dedupe.Duplicate {
		return err
	}
	// The backup knows the id from when the removal was still held, so it needs another.
	arrival.Event.ID = event.DigestOf("carried", arrival.Event.ID).ID()
	_, err = in.Admit(tx, &arrival)
	return err
}
