package gateway

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// stoppable is a server whose two reasons to go on listening a test can end.
type stoppable struct {
	*drainer
	t        *testing.T
	address  string
	cancel   func()
	finished chan struct{}
	stopped  chan error
}

func startStoppable(t *testing.T, linger time.Duration) *stoppable {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	server := NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), slog.New(slog.DiscardHandler))
	s := &stoppable{newDrainer(server, linger), t, listener.Addr().String(), cancel, make(chan struct{}), make(chan error, 1)}
	go func() { s.stopped <- s.serve(ctx, listener, s.finished) }()
	return s
}

func (s *stoppable) await(condition func() bool) {
	require.Eventually(s.t, condition, time.Minute, time.Millisecond)
}

func (s *stoppable) stop() {
	s.cancel()
	s.await(s.stopping.Load)
}

func (s *stoppable) connect() net.Conn {
	conn, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", s.address)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	return conn
}

// ask requires an answer, and reports whether it closes the connection.
func (s *stoppable) ask(conn net.Conn) (closing bool) {
	_, err := io.WriteString(conn, "POST / HTTP/1.1\r\nHost: test\r\n\r\n")
	require.NoError(s.t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(s.t, err)
	require.NoError(s.t, response.Body.Close())
	return response.Close
}

func TestAStopAnswersConnectionsThatAreIdleOrHaveNotSpoken(t *testing.T) {
	s := startStoppable(t, time.Hour)
	silent, idle := s.connect(), s.connect()
	assert.False(t, s.ask(idle))
	s.stop()
	assert.True(t, s.ask(idle))
	assert.True(t, s.ask(s.connect()), "it listens while deliveries finish")

	close(s.finished)
	s.await(func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", s.address)
		return err != nil || conn.Close() != nil
	})
	assert.True(t, s.ask(silent))
	assert.NoError(t, <-s.stopped)
}

func TestAnIdleConnectionDoesNotHoldUpAStop(t *testing.T) {
	s := startStoppable(t, time.Millisecond)
	idle := s.connect()
	s.ask(idle)
	s.stop()
	_, err := idle.Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF)
	close(s.finished)
	assert.NoError(t, <-s.stopped)
}
