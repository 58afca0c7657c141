package backup

import (
	"context"
	"time"

	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/store"
	"github.com/cmsgate/cmsgate/subscriptions"
)

// Restored says what a restore did.
type Restored struct {
	// Kept is the folder with the database that was replaced; empty if there was none.
	Kept string
	// NewestEvent is when the backup's last event was received; zero if it has none.
	NewestEvent time.Time
	Paused      []Paused
	// Subscriptions counts those that were paused.
	Subscriptions int
	// Removals counts those that came after the backup, and were carried over.
	Removals int
	// UncheckedKeys says that the backup has keys of which some may have been revoked since.
	UncheckedKeys bool
}

// Paused is a destination that a restore paused.
type Paused struct {
	Name string
	// Backlog counts its unfinished jobs.
	Backlog int
}

func (p *Paused) columns() []any { return []any{&p.Name, &p.Backlog} }

// Restore replaces the database in dataDir with a backup, in which every
// destination is paused and the sequence is ahead of any that was issued.
// configured are the config's destinations, which the backup may not know.
func Restore(ctx context.Context, dataDir, file string, configured []queue.Destination) (restored Restored, err error) {
	kept, err := store.Restore(ctx, dataDir, file, func(tx *store.Tx, old store.Querier) (err error) {
		if restored.Removals, err = carryRemovals(tx, old); err != nil {
			return err
		}
		// The clock stands in for a database that is lost or unreadable: no gateway issues a
		// million sequences a second. It stays below 2^53, which JSON readers need, until 2255.
		issued, _ := dedupe.LastSequence(old)
		if err := tx.Exec(`UPDATE upkeep SET sequence_floor = max(sequence_floor, ?, ?)`, issued, time.Now().UnixMicro()); err != nil {
			return err
		}
		if err := pauseAll(tx, configured); err != nil {
			return err
		}
		if err := restored.pauseSubscriptions(tx, old); err != nil {
			return err
		}
		newest, _, err := store.One(tx, store.Value[store.Time], `SELECT received_at FROM events ORDER BY sequence DESC LIMIT 1`)
		if err != nil {
			return err
		}
		restored.NewestEvent = store.TimeFrom(newest)
		restored.Paused, err = store.All(tx, (*Paused).columns, `
			SELECT name, (SELECT count(*) FROM lanes WHERE destination = id AND kind != 'trigger') + (SELECT count(*) FROM jobs WHERE destination = id)
			FROM restored JOIN destinations ON id = restored.destination WHERE id > 0 ORDER BY name`)
		return err
	})
	restored.Kept = kept
	return restored, err
}

func pauseAll(tx *store.Tx, configured []queue.Destination) error {
	// A new index would otherwise fill itself from the backup's idea of the site.
	for _, d := range configured {
		if err := tx.Exec(`INSERT INTO destinations (name, kind, fingerprint) VALUES (?, ?, ?) ON CONFLICT DO NOTHING`,
			d.Name, d.Policy.Kind, d.Fingerprint); err != nil {
			return err
		}
	}
	// A disabled one is included, since a change of its address would wake it.
	if err := tx.Exec(`INSERT OR IGNORE INTO restored SELECT id FROM destinations WHERE id > 0 AND state != 'paused'`); err != nil {
		return err
	}
	return tx.Exec(`UPDATE destinations SET state = 'paused' WHERE id IN restored`)
}

// pauseSubscriptions lets them resume by themselves only if every revocation is known.
func (r *Restored) pauseSubscriptions(tx *store.Tx, old store.Querier) error {
	known, err := subscriptions.CarryRevocations(tx, old)
	if err != nil {
		return err
	}
	if r.UncheckedKeys, _, err = store.One(tx, store.Value[bool], `SELECT NOT ? FROM subscription_keys LIMIT 1`, known); err != nil {
		return err
	}
	const active = `state = 'active' AND -id IN (SELECT number FROM subscriptions)`
	if known {
		err = tx.Exec(`INSERT OR IGNORE INTO restored SELECT id FROM destinations WHERE ` + active)
	} else {
		err = tx.Exec(`DELETE FROM restored WHERE destination < 0`)
	}
	if err != nil {
		return err
	}
	paused, err := tx.Change(`UPDATE destinations SET state = 'paused' WHERE ` + active)
	r.Subscriptions = int(paused)
	return err
}
