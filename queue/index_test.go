package queue_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/queue"
)

var indexPolicy = config.DefaultPolicy(config.Index)

func TestAnIndexWriteCoversOnlyWhatItWasHanded(t *testing.T) {
	withBench(t, indexPolicy, func(b *bench) {
		b.answerWith(slowly(time.Second))
		b.add(7, 7)
		b.after(time.Second / 2)
		b.add(7, 7)
		calls := b.after(time.Hour)
		require.Equal(t, []int64{2, 4}, sequences(calls))
		assert.Equal(t, time.Second, calls[1].at, "writes for one item must not overlap")
	})
}

func TestAnIndexIsWrittenAgainOnceADoubtfulWriteCanNoLongerLand(t *testing.T) {
	for name, doubt := range map[string]func(*bench){
		"time-out": func(b *bench) {
			b.always(destinations.Doubtful)
			b.add(7)
			b.after(0)
		},
		"crash": func(b *bench) {
			b.start(vanishing{})
			b.add(7)
			b.after(0)
			b.start(b.worker())
		},
	} {
		t.Run(name, func(t *testing.T) {
			withBench(t, indexPolicy, func(b *bench) {
				doubt(b)
				before := len(b.after(0))
				b.always(destinations.Done)
				b.add(7)
				calls := b.after(time.Hour)[before:]
				require.Equal(t, []int64{2, 2}, sequences(calls))
				assert.GreaterOrEqual(t, calls[1].at, indexPolicy.Timeout+indexPolicy.Settle)
			})
		})
	}
}

func TestAnIndexNeverGivesUpButARefusedDocumentIsTriedOnce(t *testing.T) {
	policy := indexPolicy
	policy.Retry.GiveUpAfter = time.Minute
	withBench(t, policy, func(b *bench) {
		b.always(destinations.Failed)
		b.add(7)
		before := len(b.after(time.Hour))
		assert.Empty(t, b.ending(1))
		b.always(destinations.Refused)
		assert.Len(t, b.after(time.Hour), before+1)
		assert.Equal(t, queue.Dead, b.ending(1))
	})
}
