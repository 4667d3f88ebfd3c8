// Without `validatorUrl: null`, Swagger UI asks a public host to check the description.
SwaggerUIBundle({ url: "/api/v1/openapi.json", dom_id: "#api", validatorUrl: null, deepLinking: true });
