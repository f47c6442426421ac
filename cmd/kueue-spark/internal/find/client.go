package find

import (
	"context"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/kueue-spark/kueue-spark/integration/source"
)

// NewClient returns a client for the commands.
func NewClient(config *rest.Config) (client.WithWatch, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // The API server's own fairness is limit enough for a command.
	config.UserAgent = rest.DefaultKubernetesUserAgent()
	via, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	c, err := client.NewWithWatch(config, client.Options{Scheme: source.NewScheme(), HTTPClient: via})
	return quickLister{c, config, via}, err
}

// quickLister decodes a list of custom resources in one pass. client-go takes four, which is most of a command's own time beside a backlog.
type quickLister struct {
	client.WithWatch
	config *rest.Config
	via    *http.Client
}

func (c quickLister) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	kind, err := c.GroupVersionKindFor(list)
	if err != nil {
		return err
	}
	_, isUnstructured := list.(runtime.Unstructured)
	_, isMetadata := list.(*metav1.PartialObjectMetadataList)
	comesAsProtobuf := isMetadata || clientgoscheme.Scheme.Recognizes(kind)
	if isUnstructured || comesAsProtobuf {
		return c.WithWatch.List(ctx, list, options...)
	}
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	mapping, err := c.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return err
	}
	api, err := apiutil.RESTClientForGVK(kind, true, false, c.config, serializer.NewCodecFactory(c.Scheme()), c.via)
	if err != nil {
		return err
	}
	chosen := (&client.ListOptions{}).ApplyOptions(options)
	isNamespaced := mapping.Scope.Name() == meta.RESTScopeNameNamespace
	body, err := api.Get().NamespaceIfScoped(chosen.Namespace, isNamespaced).Resource(mapping.Resource.Resource).
		SpecificallyVersionedParams(chosen.AsListOptions(), metav1.ParameterCodec, metav1.SchemeGroupVersion).Stream(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	return json.UnmarshalRead(body, list)
}
