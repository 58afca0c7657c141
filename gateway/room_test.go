package gateway

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAFullRoomEvictsItsLongestUnshieldedOccupant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRoom[string](2)
		var evicted []string
		enter := func(name string) time.Duration {
			time.Sleep(time.Millisecond)
			began := time.Now()
			assert.True(t, r.enter(t.Context(), name, func() { evicted = append(evicted, name) }))
			return time.Since(began)
		}
		assert.Zero(t, enter("verified"))
		r.shield("verified", 1)
		assert.Zero(t, enter("squatter"))
		assert.Equal(t, stay, enter("newcomer"), "nobody is evicted before its stay is over")
		assert.Equal(t, []string{"squatter"}, evicted)

		r.shield("newcomer", 1)
		hurried, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		assert.False(t, r.enter(hurried, "late", nil), "both places are shielded")

		r.leave("newcomer")
		assert.Zero(t, enter("next"))
		time.Sleep(time.Millisecond)
		r.shield("verified", -1)
		enter("last")
		assert.Equal(t, []string{"squatter", "next"}, evicted)
	})
}
