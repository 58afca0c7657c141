package subscriptions

import (
	"cmp"

	"github.com/cmsgate/cmsgate/store"
)

// census is the ids that a table has, and the highest that it ever had.
type census struct {
	present asJSON[[]int64]
	issued  int64
}

func (c *census) columns() []any { return []any{&c.present, &c.issued} }

const (
	lastIssued = `(SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = ?)`
	countKeys  = `SELECT json_group_array(id), ` + lastIssued + ` FROM subscription_keys`
	countLive  = `SELECT json_group_array(s.number), ` + lastIssued + fromLive
)

// CarryRevocations deletes from a restored database the keys and subscriptions
// that ended in the one it replaces. Ids are never reused, so those are the ones
// that old has issued and no longer has. It reports false if old cannot tell,
// being unreadable, or started afresh after a loss.
func CarryRevocations(restored *store.Tx, old store.Querier) (known bool, err error) {
	keys, keysRead, _ := store.One(old, (*census).columns, countKeys, "subscription_keys")
	live, liveRead, _ := store.One(old, (*census).columns, countLive, "subscriptions")
	if !keysRead || !liveRead {
		return false, nil
	}
	own, _, err := store.One(restored, (*census).columns, countKeys, "subscription_keys")
	return keys.issued >= own.issued, cmp.Or(err,
		restored.Exec(`DELETE FROM subscription_keys WHERE id <= ? AND id NOT IN (SELECT value FROM json_each(?))`, keys.issued, keys.present),
		restored.Exec(`
			DELETE FROM subscriptions WHERE key NOT IN (SELECT id FROM subscription_keys)
			OR (number <= ? AND number NOT IN (SELECT value FROM json_each(?)))`, live.issued, live.present))
}
