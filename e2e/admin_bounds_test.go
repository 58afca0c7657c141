package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/operate"
)

func TestAdminReadsAreBoundedAndLoseNothing(t *testing.T) {
	t.Parallel()
	const copies = 25_000
	g := harness.Start(t, harness.InProcess, webhookConfig(harness.NewReceiver(t).URL, "5s"))
	g.Run("pause", "hook")
	blog := g.Willo("blog")
	blog.Deliver(adapters.Sample{Type: event.Ping})
	blog.Deliver(titled(1, "Needle"))
	blog.Deliver(titled(2, "Hay"))
	g.Kill()
	_, err := openDatabase(t, g).ExecContext(t.Context(), `
		WITH RECURSIVE copy (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copy WHERE n < ?)
		INSERT INTO events SELECT 3 + n, event_id, source, type, verdict, received_at, item, 2 + n, '', '',
			CAST(json_set(CAST(event AS TEXT), '$.sequence', 3 + n) AS BLOB), NULL FROM copy, events WHERE sequence = 3;
		INSERT INTO jobs SELECT 1, item, sequence, received_at FROM events WHERE sequence > 3`, copies)
	require.NoError(t, err)

	assert.True(t, verb[operate.Status](t, g, 2, "status").Destinations[0].AtLeast)
	shallow := verb[operate.EventPage](t, g, 0, "events", "needle")
	assert.Empty(t, shallow.Events)
	assert.NotZero(t, shallow.Older)
	deep := verb[operate.EventPage](t, g, 0, "events", "needle", "--deep")
	assert.Len(t, deep.Events, 1)
	assert.Zero(t, deep.Older)
	assert.Len(t, verb[operate.EventPage](t, g, 0, "events", "--type", "ping").Events, 1, "an old ping is found at once")

	g.Serve()
	awaitAdmin(t, g, "/status", func(s operate.Status) bool {
		return s.Destinations[0].Backlog == copies+2 && !s.Destinations[0].AtLeast && s.Sources[0].Received == copies+3
	})
}

func TestAdminIsNotReadyWhileWritesFail(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.InProcess, harness.BothSources)
	_, err := openDatabase(t, g).ExecContext(t.Context(), `CREATE TRIGGER refuse BEFORE UPDATE ON tally BEGIN SELECT RAISE(ABORT, 'no room'); END`)
	require.NoError(t, err)
	code, reply := callAdmin(t, g, http.MethodGet, "/readyz", harness.AdminToken, "")
	assert.Equal(t, http.StatusServiceUnavailable, code)
	assert.Contains(t, reply, "cannot write to its database: no room")
}
