restoreStatus: {includedResources: [orders.shop.example]}
