package queue_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/store"
)

func TestWithdrawingAnItemsNewestEventLeavesNoJobToFollowALaterOne(t *testing.T) {
	withBench(t, config.DefaultPolicy(config.Stream), func(b *bench) {
		b.write(func(tx *store.Tx) error { return b.queue.SetState(tx, b.line, queue.Paused) })
		b.add(1, 1, 1)
		b.write(func(tx *store.Tx) error {
			return queue.Withdraw(tx, []int64{b.line.ID}, queue.Job{Item: 1, Sequence: 3})
		})
		b.add(1)
		b.write(func(tx *store.Tx) error { return b.queue.SetState(tx, b.line, queue.Active) })
		assert.Equal(t, []int64{4}, sequences(b.after(time.Minute)))
	})
}
