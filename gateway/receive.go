package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/dedupe"
)

// MaxBody is the largest webhook that is accepted, in bytes.
const MaxBody = 256 << 10

// Real webhooks are far below smallBody. Only maxLargeBodies above it are read at a time.
const (
	smallBody      = 8 << 10
	maxLargeBodies = 64
)

// retryAfter is sent with a 503, in seconds.
const retryAfter = "30"

// Answer is the body of a 200. Both CMSs show it in their delivery history.
type Answer struct {
	Status  dedupe.Verdict `json:"status"`
	EventID string         `json:"event_id"`
}

// rejection is a request that is not stored.
type rejection struct {
	status  int
	cause   adapters.Cause
	message string
}

var (
	unknownSource = &rejection{http.StatusNotFound, "unknown_source", "no source has this name; the URL is /hooks/ and a name under `sources` in the config"}
	notPost       = &rejection{http.StatusMethodNotAllowed, "not_post", "webhooks are sent with POST"}
	compressed    = &rejection{http.StatusUnsupportedMediaType, "compressed", "the body is compressed; send it without Content-Encoding"}
	tooLarge      = &rejection{http.StatusRequestEntityTooLarge, "too_large", fmt.Sprintf("the body is larger than %d KiB", MaxBody>>10)}
	incomplete    = &rejection{http.StatusBadRequest, "incomplete", "the body did not arrive whole and in time"}
	notStored     = &rejection{http.StatusServiceUnavailable, "not_stored", "the delivery could not be stored; send it again"}
)

func (g *Gateway) receive(c echo.Context) error {
	source, known := g.ingest.Source(strings.ToLower(c.Param("source")))
	if !known {
		return g.reject(c, "", unknownSource)
	}
	body, rejected := g.readBody(c)
	if rejected != nil {
		return g.reject(c, source.Name, rejected)
	}
	request := adapters.Request{Header: c.Request().Header, Body: body, Token: c.Param("token"), Time: time.Now()}
	if err := source.Adapter.Verify(request); err != nil {
		refusal, ok := errors.AsType[*adapters.Refusal](err)
		if !ok {
			return err
		}
		return g.reject(c, source.Name, &rejection{http.StatusUnauthorized, refusal.Cause, refusal.Message})
	}
	// A sender that hangs up may never send again, so its delivery is stored all the same.
	var entry *dedupe.Entry
	var err error
	shielded(c.Request(), func() { entry, err = g.ingest.Receive(context.Background(), source, request) })
	if err != nil {
		g.log.Error("cannot store a delivery", "source", source.Name, "error", err)
		c.Response().Header().Set(echo.HeaderRetryAfter, retryAfter)
		return g.reject(c, source.Name, notStored)
	}
	g.logEntry(entry)
	if g.OnAnswer != nil {
		g.OnAnswer(source.Name, entry.Verdict, time.Since(request.Time))
	}
	return c.JSON(http.StatusOK, Answer{Status: entry.Verdict, EventID: entry.Event.ID})
}

func (g *Gateway) readBody(c echo.Context) ([]byte, *rejection) {
	request := c.Request()
	switch encoding := request.Header.Get(echo.HeaderContentEncoding); {
	case request.Method != http.MethodPost:
		c.Response().Header().Set(echo.HeaderAllow, http.MethodPost)
		return nil, notPost
	case encoding != "" && !strings.EqualFold(encoding, "identity"):
		return nil, compressed
	case request.ContentLength > MaxBody:
		return nil, tooLarge
	}
	// The buffer grows with what arrives, not with what an unverified header promises.
	body := bytes.NewBuffer(make([]byte, 0, min(max(request.ContentLength, 0), 2<<10)+bytes.MinRead))
	size, err := body.ReadFrom(io.LimitReader(request.Body, smallBody))
	if size == smallBody && err == nil {
		err = g.readLargeBody(c, body)
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge
	}
	if err != nil {
		return nil, incomplete
	}
	return body.Bytes(), nil
}

// readLargeBody reads the rest of a body once there is a place for it.
func (g *Gateway) readLargeBody(c echo.Context, body *bytes.Buffer) error {
	request, writer := c.Request(), c.Response().Writer
	evict := func() { _ = http.NewResponseController(writer).SetReadDeadline(time.Now()) } // It fails only if the client has gone.
	if !g.largeBodies.enter(request.Context(), request, evict) {
		return request.Context().Err()
	}
	defer g.largeBodies.leave(request)
	body.Grow(int(max(request.ContentLength-smallBody, 0)) + bytes.MinRead)
	_, err := body.ReadFrom(http.MaxBytesReader(writer, request.Body, MaxBody-smallBody))
	return err
}

// reject answers and counts. The path is never logged, since it can hold a token.
func (g *Gateway) reject(c echo.Context, source string, r *rejection) error {
	g.Refusals.add(source, r)
	g.log.LogAttrs(context.Background(), slog.LevelWarn, "refused a request",
		slog.String("source", source), slog.Int("status", r.status), slog.String("reason", r.message))
	return c.JSON(r.status, Problem{Error: r.message})
}

func (g *Gateway) logEntry(entry *dedupe.Entry) {
	e := entry.Event
	if entry.Verdict == dedupe.Unreadable {
		g.log.Warn("kept a delivery that cannot be read", "source", e.Source, "event_id", e.ID, "reason", entry.Detail)
		return
	}
	g.log.LogAttrs(context.Background(), slog.LevelInfo, "received",
		slog.String("source", e.Source), slog.String("type", string(e.Type)), slog.String("status", string(entry.Verdict)),
		slog.Int64("sequence", e.Sequence), slog.String("event_id", e.ID))
}
