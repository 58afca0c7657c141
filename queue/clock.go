package queue

import (
	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/store"
)

// Within a process the queue's time is monotonic. Times stored by an earlier
// process may be off by any amount, since the clock can jump between the two.

// pullBack ends the waits that only a clock set back can explain.
func pullBack(tx *store.Tx, destination int64, policy config.Policy, now store.Time) error {
	deadline := now + int64(startWindow+policy.Timeout)
	leaseEnd := deadline + int64(leaseGrace)
	horizon := leaseEnd + int64(max(policy.Retry.Max, policy.Settle, policy.MaxWait))
	return tx.Exec(`
		UPDATE lanes SET due = CASE WHEN deadline != 0 THEN ?4 WHEN queued_at > ?2 THEN ?2 ELSE ?5 END,
		                 deadline = min(deadline, ?3), queued_at = min(queued_at, ?2)
		WHERE destination = ?1 AND due > ?2 AND due < ?6 AND (queued_at > ?2 OR due > ?5)`, destination, now, deadline, leaseEnd, horizon, never)
}

// plausibleRecheck bounds when a doubtful write can last land. One that an
// earlier process sent may have left just before this one started.
func (t *turn) plausibleRecheck(stored store.Time) store.Time {
	if stored == 0 {
		return 0
	}
	doubt := int64(startWindow + t.policy.Timeout + t.policy.Settle)
	return min(max(stored, t.started+doubt), t.now+doubt)
}
