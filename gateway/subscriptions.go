package gateway

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/subscriptions"
)

// maxSubscribeBody has room for the longest URL and the longest condition.
const maxSubscribeBody = 16 << 10

// ServeSubscriptions adds the REST Hooks routes. They are not found while the service is off.
func (g *Gateway) ServeSubscriptions(service *subscriptions.Service) {
	route := func(method, path string, handle func(echo.Context, subscriptions.Account) error) {
		g.Echo.Add(method, "/subscriptions"+path, func(c echo.Context) error {
			account, err := service.SignIn(c.Request().Context(), bearerToken(c.Request()))
			if err == nil {
				c.Response().Header().Set(echo.HeaderCacheControl, "no-store")
				err = handle(c, account)
			}
			return subscriptionError(c, err)
		})
	}
	route(http.MethodPost, "", subscribe)
	route(http.MethodGet, "", listSubscriptions)
	route(http.MethodGet, "/samples", listSamples)
	route(http.MethodGet, "/:id", getSubscription)
	route(http.MethodDelete, "/:id", unsubscribe)
	route(http.MethodGet, "/:id/deliveries", listDeliveries)
}

func bearerToken(request *http.Request) string {
	if scheme, token, _ := strings.Cut(request.Header.Get(echo.HeaderAuthorization), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

func subscriptionError(c echo.Context, err error) error {
	switch {
	case errors.Is(err, subscriptions.ErrOff):
		return echo.ErrNotFound
	case errors.Is(err, subscriptions.ErrUnknownKey):
		c.Response().Header().Set(echo.HeaderWWWAuthenticate, "Bearer")
		return echo.NewHTTPError(http.StatusUnauthorized, err.Error())
	case errors.Is(err, subscriptions.ErrInvalid):
		return echo.NewHTTPError(http.StatusBadRequest, err.Error())
	case errors.Is(err, subscriptions.ErrNotFound):
		return echo.NewHTTPError(http.StatusNotFound, err.Error())
	case errors.Is(err, subscriptions.ErrLimit):
		return echo.NewHTTPError(http.StatusConflict, err.Error())
	}
	return err
}

func subscribe(c echo.Context, account subscriptions.Account) error {
	var request subscriptions.Request
	decoder := json.NewDecoder(http.MaxBytesReader(c.Response().Writer, c.Request().Body, maxSubscribeBody))
	// A misspelt filter would otherwise subscribe to everything.
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&request)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return echo.NewHTTPError(http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is larger than %d KiB", maxSubscribeBody>>10))
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s cannot be a JSON %s", cmp.Or(wrong.Field, "the body"), wrong.Value)
	}
	if err != nil {
		return fmt.Errorf(`%w: send JSON such as {"target_url": "https://example.com/hook", "match": {"types": ["content.published"]}}: %w`, subscriptions.ErrInvalid, err)
	}
	created, err := account.Subscribe(c.Request().Context(), request)
	if err != nil {
		return err
	}
	c.Response().Header().Set(echo.HeaderLocation, "/subscriptions/"+created.ID)
	return c.JSON(http.StatusCreated, created)
}

func unsubscribe(c echo.Context, account subscriptions.Account) error {
	if err := account.Unsubscribe(c.Request().Context(), c.Param("id")); err != nil {
		return err
	}
	return c.NoContent(http.StatusNoContent)
}

func listSubscriptions(c echo.Context, account subscriptions.Account) error {
	list, err := account.List(c.Request().Context())
	return answerWith(c, list, err)
}

func getSubscription(c echo.Context, account subscriptions.Account) error {
	subscription, err := account.Get(c.Request().Context(), c.Param("id"))
	return answerWith(c, subscription, err)
}

func listSamples(c echo.Context, account subscriptions.Account) error {
	list := func(name string) []string {
		return strings.FieldsFunc(strings.Join(c.QueryParams()[name], ","), func(r rune) bool { return r == ',' })
	}
	samples, err := account.Samples(c.Request().Context(), config.Match{
		Sources: list("sources"), Types: list("types"), Collections: list("collections"), Locales: list("locales"), When: c.QueryParam("when"),
	})
	return answerWith(c, samples, err)
}

func listDeliveries(c echo.Context, account subscriptions.Account) error {
	query := subscriptions.LogQuery{Status: subscriptions.Status(c.QueryParam("status"))}
	if echo.QueryParamsBinder(c).Int64("before", &query.Before).BindError() != nil {
		return fmt.Errorf("%w: before: must be a delivery's sequence", subscriptions.ErrInvalid)
	}
	page, err := account.Deliveries(c.Request().Context(), c.Param("id"), query)
	return answerWith(c, page, err)
}

func answerWith[T any](c echo.Context, value T, err error) error {
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, value)
}
