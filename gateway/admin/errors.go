package admin

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/cmsgate/cmsgate/operate"
)

// Error is the body of every answer that is not 2xx. A route can return one to choose its status.
type Error struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

// GetStatus implements huma.StatusError.
func (e *Error) GetStatus() int { return e.Status }

func (e *Error) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", jsonType)
	w.WriteHeader(e.Status)
	_ = json.NewEncoder(w).Encode(e) // It fails only if the client has gone.
}

// Huma's own errors quote the value at fault, which can be a token.
func init() {
	huma.NewError = func(status int, message string, causes ...error) huma.StatusError {
		for _, cause := range causes {
			if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
				message += "; " + detail.Location + ": " + detail.Message
			}
		}
		return &Error{Status: status, Message: message}
	}
}

func (s *Server) explain(path string, err error) *Error {
	if chosen, ok := errors.AsType[*Error](err); ok {
		return chosen
	}
	status := operate.HTTPStatus(err)
	if status == http.StatusInternalServerError && !errors.Is(err, context.Canceled) {
		s.log.Error("cannot answer an admin request", "route", path, "error", err)
	}
	return &Error{Status: status, Message: err.Error()}
}
