package meilisearch

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cmsgate/cmsgate/destinations/internal/engine"
)

func TestATaskIsNotBlamedForItsNeighboursDocument(t *testing.T) {
	var failed task
	failed.Error.Code = "invalid_vectors_type"
	failed.Error.Message = "The `_vectors` field in the document with the id: `\"blog__10\"` is not an array."
	assert.True(t, failed.blames([]engine.Record{{Key: "blog__10"}}))
	assert.False(t, failed.blames([]engine.Record{{Key: "blog__1"}}))
}
