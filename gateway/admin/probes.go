package admin

import (
	"context"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/operate"
)

const (
	metricsPath = "/metrics"
	readyPath   = "/readyz"
)

type readyQuery struct {
	MaxLag string `query:"max_lag" default:"15m" doc:"How long a job may have waited."`
}

type readyReply struct {
	Status int
	Body   operate.Readiness
}

// addProbes adds the routes that monitoring tools expect outside Prefix.
func (s *Server) addProbes(metrics *Metrics) {
	s.private.Handle("GET "+metricsPath, metrics.handler())
	s.api.OpenAPI().AddOperation(&huma.Operation{
		Method: http.MethodGet, Path: metricsPath, OperationID: "get-metrics", Summary: "Prometheus metrics",
		Responses: map[string]*huma.Response{"200": {Description: "OK", Content: map[string]*huma.MediaType{"text/plain": {}}}},
	})
	readiness := s.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[operate.Readiness](), true, "")
	huma.Register(s.api, huma.Operation{
		Method: http.MethodGet, Path: readyPath, OperationID: "get-readiness", Summary: "Whether the disk takes writes and no job has waited too long",
		Responses: map[string]*huma.Response{"503": {Description: "Not ready", Content: map[string]*huma.MediaType{jsonType: {Schema: readiness}}}},
	}, s.ready)
}

func (s *Server) ready(ctx context.Context, query *readyQuery) (*readyReply, error) {
	maxLag, err := config.ParseDuration(query.MaxLag)
	if err != nil {
		return nil, &Error{Status: http.StatusBadRequest, Message: "max_lag " + err.Error()}
	}
	readiness, err := s.service.Ready(ctx, maxLag)
	switch {
	case err != nil:
		return nil, s.explain(readyPath, err)
	case readiness.Ready:
		return &readyReply{http.StatusOK, readiness}, nil
	default:
		return &readyReply{http.StatusServiceUnavailable, readiness}, nil
	}
}
