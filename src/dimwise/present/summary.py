def stayed_dynamic(document, signature):
    return []
