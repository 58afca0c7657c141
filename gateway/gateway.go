// Package gateway is the public listener: webhooks in, verdicts out.
package gateway

import (
	"errors"
	"log/slog"
	"net/http"
	"path"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/ingest"
)

// Gateway answers the public routes.
type Gateway struct {
	// Echo takes further routes before serving starts.
	Echo *echo.Echo
	// Refusals counts the requests that were turned away.
	Refusals *Refusals
	// OnAnswer, if set before serving starts, sees each delivery that was stored.
	OnAnswer func(source string, verdict dedupe.Verdict, took time.Duration)

	ingest *ingest.Ingest
	log    *slog.Logger

	largeBodies *room[*http.Request]
}

// New returns the gateway's routes.
func New(in *ingest.Ingest, log *slog.Logger) *Gateway {
	g := &Gateway{Echo: echo.New(), Refusals: &Refusals{}, ingest: in, log: log, largeBodies: newRoom[*http.Request](maxLargeBodies)}
	g.Echo.HTTPErrorHandler = g.answerError
	g.Echo.Pre(cleanPath)
	g.Echo.Any("/hooks/:source", g.receive)
	g.Echo.Any("/hooks/:source/:token", g.receive)
	g.Echo.Match([]string{http.MethodGet, http.MethodHead}, "/healthz", func(c echo.Context) error {
		return c.JSONBlob(http.StatusOK, []byte(`{"status":"ok"}`+"\n"))
	})
	return g
}

// cleanPath lets a trailing or doubled slash reach the same route. A redirect
// would lose the delivery, since neither CMS follows one.
func cleanPath(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		address := c.Request().URL
		address.Path, address.RawPath = path.Clean(address.Path), ""
		return next(c)
	}
}

// Problem is the body of every answer that is not 2xx.
type Problem struct {
	Error string `json:"error"`
}

func (g *Gateway) answerError(err error, c echo.Context) {
	status, message := http.StatusInternalServerError, "internal error; the gateway's log has the cause"
	if refusal, ok := errors.AsType[*echo.HTTPError](err); ok {
		status = refusal.Code
		message, _ = refusal.Message.(string)
	} else {
		g.log.Error("cannot answer a request", "route", c.Path(), "error", err)
	}
	if !c.Response().Committed {
		_ = c.JSON(status, Problem{Error: message}) // It fails only if the client has gone.
	}
}
