package queue_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/store"
)

const year = 365 * 24 * time.Hour

// restartAfterJump restarts the queue as if the clock had jumped since its lanes were last attempted.
func (b *bench) restartAfterJump(jump time.Duration) {
	b.stop()
	b.write(func(tx *store.Tx) error {
		return tx.Exec(`UPDATE lanes SET due = due - ?1, deadline = iif(deadline, deadline - ?1, 0), recheck_at = iif(recheck_at, recheck_at - ?1, 0)`, int64(jump))
	})
	b.always(destinations.Done)
	b.start(b.worker())
}

func TestWorkAttemptedUnderAClockThatRanAheadIsNotStranded(t *testing.T) {
	for _, kind := range []config.Kind{config.Stream, config.Index, config.Trigger} {
		for name, attempt := range map[string]func(*bench){
			"failed": func(b *bench) { b.always(destinations.Doubtful) },
			"lost":   func(b *bench) { b.start(vanishing{}) },
		} {
			t.Run(string(kind)+" "+name, func(t *testing.T) {
				withBench(t, config.DefaultPolicy(kind), func(b *bench) {
					attempt(b)
					b.add(7)
					b.after(b.policy.Quiet)
					b.restartAfterJump(-year)
					b.after(15 * time.Minute)
					left, _, err := store.One(b.db.Reader(b.t.Context()), store.Value[int], `SELECT count(*) FROM lanes`)
					require.NoError(b.t, err)
					assert.Zero(b.t, left)
				})
			})
		}
	}
}

func TestAClockSetForwardDoesNotCutShortTheWaitForADoubtfulWrite(t *testing.T) {
	withBench(t, indexPolicy, func(b *bench) {
		b.start(vanishing{})
		b.add(7)
		b.after(0)
		b.restartAfterJump(year)
		calls := b.after(time.Hour)
		assert.GreaterOrEqual(b.t, calls[len(calls)-1].at, indexPolicy.Timeout+indexPolicy.Settle)
	})
}
