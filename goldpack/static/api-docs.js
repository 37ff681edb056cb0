const main = document.getElementById("main");
SwaggerUIBundle({ domNode: main, url: main.dataset.schema, validatorUrl: null, docExpansion: "list" });
