package event

// The types of the gateway's own alerts, which have a Message and no item.
const (
	AlertFiring   Type = "alert.firing"
	AlertResolved Type = "alert.resolved"
)

// FromGateway is the origin of an alert.
const FromGateway Origin = "gateway"
