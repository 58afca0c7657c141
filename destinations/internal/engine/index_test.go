package engine

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSplitKeepsRequestsUnderTheLimit(t *testing.T) {
	var entries []entry
	for _, size := range []int{200, 40, 40, 40, 200, 10} {
		entries = append(entries, entry{Record: Record{Document: make([]byte, size)}})
	}
	assert.Equal(t, [][]entry{entries[:1], entries[1:3], entries[3:4], entries[4:5], entries[5:]}, split(entries, 100))
	assert.Empty(t, split(nil, 100))
}
