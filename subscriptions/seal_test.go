package subscriptions

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/config"
)

func TestSealing(t *testing.T) {
	with := func(secrets ...config.Secret) sealer {
		keys, err := newSealer(secrets)
		require.NoError(t, err)
		return keys
	}
	plain := credentials{URL: "https://example.com/hook", Secret: "whsec_abc"}
	sealed := with("old").seal("sub:1", plain)
	assert.NotContains(t, string(sealed), "example.com")

	opened, err := with("new", "old").open("sub:1", sealed)
	require.NoError(t, err)
	assert.Equal(t, plain, opened)

	_, err = with("new").open("sub:1", sealed)
	assert.ErrorIs(t, err, errUnsealable)
	_, err = with("old").open("sub:2", sealed)
	assert.ErrorIs(t, err, errUnsealable, "it opens only for its own subscription")
	_, err = with("old").open("sub:1", sealed[:5])
	assert.ErrorIs(t, err, errUnsealable)
}
