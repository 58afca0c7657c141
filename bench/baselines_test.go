package bench

import (
	"database/sql"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/labstack/echo/v4"
	_ "github.com/mattn/go-sqlite3"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/internal/testserver"
)

// A baseline is this test binary again, in a process of its own, with these variables.
const (
	addressVariable = "BASELINE_ADDRESS"
	redisVariable   = "BASELINE_REDIS"
)

func TestMain(m *testing.M) {
	if address := os.Getenv(addressVariable); address != "" {
		log.Fatal(serveBaseline(address, os.Getenv(redisVariable)))
	}
	m.Run()
}

// system is something that takes webhooks.
type system struct {
	*testserver.Process
	address string
}

// startCeiling starts Echo, verifying and parsing but storing nothing.
func startCeiling(tb testing.TB) system {
	tb.Helper()
	return startBaseline(tb, "")
}

// startTextbook adds one synced SQLite insert and one Asynq enqueue per request.
func startTextbook(tb testing.TB) system {
	tb.Helper()
	return startBaseline(tb, testserver.StartRedis(tb).Address)
}

func startBaseline(tb testing.TB, redis string) system {
	tb.Helper()
	self, err := os.Executable()
	require.NoError(tb, err)
	address := testserver.FreeAddress(tb)
	cmd := exec.CommandContext(tb.Context(), self)
	cmd.Dir, cmd.Env = tb.TempDir(), append(os.Environ(), addressVariable+"="+address, redisVariable+"="+redis)
	process := testserver.Start(tb, cmd)
	process.AwaitListening(tb, address)
	return system{process, address}
}

func serveBaseline(address, redis string) error {
	keep := func(string, []byte) error { return nil }
	if redis != "" {
		var err error
		if keep, err = textbookStore(redis); err != nil {
			return err
		}
	}
	e := echo.New()
	e.POST("/hooks/:source", func(c echo.Context) error {
		source := cmss[c.Param("source")]
		body, err := io.ReadAll(c.Request().Body)
		if err != nil {
			return err
		}
		if err := source.Verify(adapters.Request{Header: c.Request().Header, Body: body, Time: time.Now()}); err != nil {
			return err
		}
		delivery, err := source.Parse(c.Request().Header, body)
		if err != nil {
			return err
		}
		if err := keep(delivery.DeliveryID+delivery.Identity, body); err != nil {
			return err
		}
		return c.JSONBlob(http.StatusOK, []byte(`{"status":"accepted"}`))
	})
	return http.ListenAndServe(address, e)
}

func textbookStore(redis string) (func(id string, body []byte) error, error) {
	db, err := sql.Open("sqlite3", "textbook.db?_journal_mode=WAL&_synchronous=FULL&_busy_timeout=5000")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	if _, err := db.Exec(`CREATE TABLE deliveries (id TEXT PRIMARY KEY, body BLOB)`); err != nil {
		return nil, err
	}
	insert, err := db.Prepare(`INSERT OR IGNORE INTO deliveries VALUES (?, ?)`)
	client := asynq.NewClient(asynq.RedisClientOpt{Addr: redis})
	return func(id string, body []byte) error {
		if _, err := insert.Exec(id, body); err != nil {
			return err
		}
		_, err := client.Enqueue(asynq.NewTask("deliver", body))
		return err
	}, err
}
